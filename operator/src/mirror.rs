//! What a watch says of its objects, cut down to what is needed of each.

use futures::{Stream, StreamExt};
use kube::{Resource, ResourceExt, runtime::watcher};
use std::{
    collections::BTreeMap,
    future::ready,
    sync::{Mutex, MutexGuard, PoisonError},
};

/// By namespace, and then by name.
pub type Items<V> = BTreeMap<String, BTreeMap<String, V>>;

pub struct Mirror<V>(Mutex<State<V>>);

pub struct State<V> {
    pub items: Items<V>,
    /// Rises with every change, and is 0 until the first listing is complete.
    pub revision: u64,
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

    /// Keeps what `project` makes of each object, and passes the objects on as they change or go.
    pub fn follow<K: Resource>(
        &self,
        watch: impl Stream<Item = watcher::Event<K>>,
        project: impl Fn(&K) -> Option<V>,
    ) -> impl Stream<Item = K> {
        changes(watch.inspect(move |event| self.read().apply(event, &project)))
    }
}

impl<V: PartialEq> State<V> {
    pub fn get(&self, namespace: &str, name: &str) -> Option<&V> {
        self.items.get(namespace)?.get(name)
    }

    fn apply<K: Resource>(&mut self, event: &watcher::Event<K>, project: impl Fn(&K) -> Option<V>) {
        match event {
            watcher::Event::Init => self.listing = Items::new(),
            watcher::Event::InitApply(object) => _ = set(&mut self.listing, object, project(object)),
            watcher::Event::InitDone => {
                (self.items, self.revision) = (std::mem::take(&mut self.listing), self.revision + 1)
            }
            watcher::Event::Apply(object) => self.revision += u64::from(set(&mut self.items, object, project(object))),
            watcher::Event::Delete(object) => self.revision += u64::from(set(&mut self.items, object, None)),
        }
    }
}

/// Returns whether that was a change.
fn set<V: PartialEq>(items: &mut Items<V>, object: &impl Resource, value: Option<V>) -> bool {
    let (namespace, name) = (object.namespace().unwrap_or_default(), object.name_any());
    if items.get(&namespace).and_then(|named| named.get(&name)) == value.as_ref() {
        return false;
    }
    let named = items.entry(namespace.clone()).or_default();
    match value {
        Some(value) => named.insert(name, value),
        None => named.remove(&name),
    };
    if named.is_empty() {
        items.remove(&namespace);
    }
    true
}

/// The objects of a watch as they change or go.
pub fn changes<K>(watch: impl Stream<Item = watcher::Event<K>>) -> impl Stream<Item = K> {
    watch.filter_map(|event| {
        ready(match event {
            watcher::Event::InitApply(object) | watcher::Event::Apply(object) | watcher::Event::Delete(object) => {
                Some(object)
            }
            watcher::Event::Init | watcher::Event::InitDone => None,
        })
    })
}
