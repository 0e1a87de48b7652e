//! A copy in memory of a watch's objects, each cut down to what its reader needs.

use futures::{Stream, StreamExt};
use kube::{Resource, ResourceExt, runtime::watcher};
use std::{
    collections::BTreeMap,
    future::ready,
    sync::{Mutex, MutexGuard, PoisonError},
};

/// Items by namespace, and then by name. An object with no namespace is under "".
pub type Items<V> = BTreeMap<String, BTreeMap<String, V>>;

pub struct Mirror<V>(Mutex<State<V>>);

pub struct State<V> {
    pub items: Items<V>,
    /// This rises with every change, and is 0 until the first listing is complete.
    pub revision: u64,
    /// The listing that is under way. It replaces `items` once it is complete.
    listing: Items<V>,
}

impl<V> Default for Mirror<V> {
    fn default() -> Self {
        Self(Mutex::new(State { items: Items::new(), revision: 0, listing: Items::new() }))
    }
}

impl<V: PartialEq> Mirror<V> {
    pub fn read(&self) -> MutexGuard<'_, State<V>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn revision(&self) -> u64 {
        self.read().revision
    }

    /// Keeps what `project` makes of each object, for as long as the watch lasts.
    pub async fn follow<K: Resource>(
        &self,
        watch: impl Stream<Item = watcher::Event<K>>,
        project: impl Fn(&K) -> Option<V>,
    ) {
        watch.map(|event| self.apply(&event, &project)).count().await;
    }

    /// Keeps what `project` makes of the event's object. An object that it makes nothing of is left out.
    pub fn apply<K: Resource>(&self, event: &watcher::Event<K>, project: impl FnOnce(&K) -> Option<V>) {
        let mut state = self.read();
        let has_changed = match event {
            watcher::Event::Init => {
                state.listing.clear();
                false
            }
            watcher::Event::InitApply(object) => {
                set(&mut state.listing, object, project(object));
                false
            }
            watcher::Event::InitDone => {
                state.items = std::mem::take(&mut state.listing);
                true
            }
            watcher::Event::Apply(object) => set(&mut state.items, object, project(object)),
            watcher::Event::Delete(object) => set(&mut state.items, object, None),
        };
        if has_changed {
            state.revision += 1;
        }
    }
}

impl<V: PartialEq> State<V> {
    pub fn get(&self, namespace: &str, name: &str) -> Option<&V> {
        self.items.get(namespace)?.get(name)
    }
}

/// Stores or removes the object's item, and returns whether that was a change.
fn set<V: PartialEq>(items: &mut Items<V>, object: &impl Resource, value: Option<V>) -> bool {
    let namespace = object.namespace().unwrap_or_default();
    let name = object.name_any();
    let stored = items.get(&namespace).and_then(|by_name| by_name.get(&name));
    if stored == value.as_ref() {
        return false;
    }
    let by_name = items.entry(namespace.clone()).or_default();
    match value {
        Some(value) => by_name.insert(name, value),
        None => by_name.remove(&name),
    };
    if by_name.is_empty() {
        items.remove(&namespace);
    }
    true
}

/// Yields whenever an object of a watch is listed, changes or goes.
pub fn changes<K>(watch: impl Stream<Item = watcher::Event<K>>) -> impl Stream<Item = ()> {
    watch.filter_map(|event| ready(object_in(&event).map(drop)))
}

pub fn object_in<K>(event: &watcher::Event<K>) -> Option<&K> {
    match event {
        watcher::Event::InitApply(object) | watcher::Event::Apply(object) | watcher::Event::Delete(object) => {
            Some(object)
        }
        watcher::Event::Init | watcher::Event::InitDone => None,
    }
}

/// Every item, with its namespace and its name.
pub fn each<V>(items: &Items<V>) -> impl Iterator<Item = (&str, &str, &V)> {
    items
        .iter()
        .flat_map(|(namespace, named)| named.iter().map(move |(name, item)| (namespace.as_str(), name.as_str(), item)))
}
