//! Header compression (RFC 7541). The proxy listens in on a peer's blocks, so it follows that peer's table.

use crate::{LARGEST_HEAD, Unclear};
use httlib_huffman::DecoderSpeed;
use std::{borrow::Cow, collections::VecDeque, rc::Rc};

const USUAL_TABLE: usize = 4096;
/// Browsers allow this much, and nothing common allows more.
const LARGEST_TABLE: usize = 64 * 1024;
/// What the RFC counts for an entry, besides its name and value.
const ENTRY_OVERHEAD: usize = 32;

#[rustfmt::skip]
const STATIC_TABLE: [(&str, &str); 61] = [
    (":authority", ""), (":method", "GET"), (":method", "POST"), (":path", "/"), (":path", "/index.html"),
    (":scheme", "http"), (":scheme", "https"), (":status", "200"), (":status", "204"), (":status", "206"),
    (":status", "304"), (":status", "400"), (":status", "404"), (":status", "500"), ("accept-charset", ""),
    ("accept-encoding", "gzip, deflate"), ("accept-language", ""), ("accept-ranges", ""), ("accept", ""),
    ("access-control-allow-origin", ""), ("age", ""), ("allow", ""), ("authorization", ""), ("cache-control", ""),
    ("content-disposition", ""), ("content-encoding", ""), ("content-language", ""), ("content-length", ""),
    ("content-location", ""), ("content-range", ""), ("content-type", ""), ("cookie", ""), ("date", ""), ("etag", ""),
    ("expect", ""), ("expires", ""), ("from", ""), ("host", ""), ("if-match", ""), ("if-modified-since", ""),
    ("if-none-match", ""), ("if-range", ""), ("if-unmodified-since", ""), ("last-modified", ""), ("link", ""),
    ("location", ""), ("max-forwards", ""), ("proxy-authenticate", ""), ("proxy-authorization", ""), ("range", ""),
    ("referer", ""), ("refresh", ""), ("retry-after", ""), ("server", ""), ("set-cookie", ""),
    ("strict-transport-security", ""), ("transfer-encoding", ""), ("user-agent", ""), ("vary", ""), ("via", ""),
    ("www-authenticate", ""),
];

/// Some servers add the same few fields to the table with every response, so this many are kept ready.
const RECENT_ENTRIES: usize = 8;
const LONGEST_SOURCE: usize = 64;

struct Entry {
    name: Box<[u8]>,
    value: Box<[u8]>,
    /// The bytes that it came from, if they are few and always mean the same.
    source: Option<Box<[u8]>>,
}

pub struct Decoder {
    /// The newest entry is the first.
    table: VecDeque<Rc<Entry>>,
    size: usize,
    capacity: usize,
}

/// Writes fields as they are, and so needs no table.
pub struct Encoder(Vec<u8>);

impl Default for Decoder {
    fn default() -> Self {
        Self { table: VecDeque::new(), size: 0, capacity: USUAL_TABLE }
    }
}

impl Decoder {
    /// About how many bytes the table takes.
    pub fn size(&self) -> usize {
        self.size
    }

    /// `each_field` gets a name and a value. After an error the table is of no more use.
    pub fn decode(&mut self, mut block: &[u8], mut each_field: impl FnMut(&[u8], &[u8])) -> Result<(), Unclear> {
        // A few bytes can name a large entry again and again, so the limit is on what they stand for.
        let mut total = 0;
        while !block.is_empty() {
            let each_field = |name: &[u8], value: &[u8]| {
                total += name.len() + value.len();
                each_field(name, value);
            };
            self.decode_one(&mut block, each_field).ok_or(Unclear::Compression)?;
            if total > LARGEST_HEAD {
                return Err(Unclear::TooLarge);
            }
        }
        Ok(())
    }

    fn decode_one(&mut self, block: &mut &[u8], mut each_field: impl FnMut(&[u8], &[u8])) -> Option<()> {
        match block.first()? {
            0x80.. => {
                let (name, value) = self.entry(integer(block, 7)?)?;
                each_field(name, value);
            }
            0x40.. => {
                let entry = self.repeated_entry(block).or_else(|| self.new_entry(block))?;
                each_field(&entry.name, &entry.value);
                self.size += entry.size();
                self.table.push_front(entry);
            }
            0x20.. => self.capacity = integer(block, 5).filter(|&capacity| capacity <= LARGEST_TABLE)?,
            _ => each_field(&self.name(block, 4)?, &string(block)?),
        }
        while self.size > self.capacity {
            self.size -= self.table.pop_back()?.size();
        }
        Some(())
    }

    fn repeated_entry(&self, block: &mut &[u8]) -> Option<Rc<Entry>> {
        self.table.iter().take(RECENT_ENTRIES).find_map(|entry| {
            *block = block.strip_prefix(entry.source.as_deref()?)?;
            Some(entry.clone())
        })
    }

    fn new_entry(&self, block: &mut &[u8]) -> Option<Rc<Entry>> {
        let before = *block;
        let has_lasting_name = integer(&mut { before }, 6)? <= STATIC_TABLE.len();
        let (name, value) = (self.name(block, 6)?.into(), string(block)?.into());
        let source = &before[..before.len() - block.len()];
        let source = (has_lasting_name && source.len() <= LONGEST_SOURCE).then(|| source.into());
        Some(Rc::new(Entry { name, value, source }))
    }

    fn name<'a, 'b: 'a>(&'a self, block: &mut &'b [u8], prefix_bits: u8) -> Option<Cow<'a, [u8]>> {
        match integer(block, prefix_bits)? {
            0 => string(block),
            index => Some(self.entry(index)?.0.into()),
        }
    }

    fn entry(&self, index: usize) -> Option<(&[u8], &[u8])> {
        match STATIC_TABLE.get(index.checked_sub(1)?) {
            Some((name, value)) => Some((name.as_bytes(), value.as_bytes())),
            None => self.table.get(index - 1 - STATIC_TABLE.len()).map(|entry| (&*entry.name, &*entry.value)),
        }
    }
}

impl Entry {
    fn size(&self) -> usize {
        self.name.len() + self.value.len() + ENTRY_OVERHEAD
    }
}

impl Encoder {
    /// A block begins by setting the table's size to zero, which meets any limit that the reader has asked for.
    pub fn begin() -> Self {
        Self(vec![0x20])
    }

    pub fn add(&mut self, name: &[u8], value: &[u8]) {
        // This prefix says that nobody may index the field, which the client may have asked for.
        self.0.push(0x10);
        for string in [name, value] {
            self.0.push(string.len().min(0x7f) as u8);
            if let Some(mut more) = string.len().checked_sub(0x7f) {
                while more >= 0x80 {
                    self.0.push(more as u8 | 0x80);
                    more >>= 7;
                }
                self.0.push(more as u8);
            }
            self.0.extend_from_slice(string);
        }
    }

    pub fn size(&self) -> usize {
        self.0.len()
    }

    pub fn finish(self) -> Vec<u8> {
        self.0
    }
}

fn integer(block: &mut &[u8], prefix_bits: u8) -> Option<usize> {
    let full = (1 << prefix_bits) - 1;
    let mut number = usize::from(*block.split_off_first()?) & full;
    if number < full {
        return Some(number);
    }
    for shift in [0, 7, 14, 21] {
        let byte = *block.split_off_first()?;
        number += usize::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}

fn string<'a>(block: &mut &'a [u8]) -> Option<Cow<'a, [u8]>> {
    let is_huffman = block.first()? & 0x80 != 0;
    let length = integer(block, 7)?;
    let bytes = block.split_off(..length)?;
    if !is_huffman {
        return Some(bytes.into());
    }
    let mut decoded = Vec::with_capacity(2 * length);
    httlib_huffman::decode(bytes, &mut decoded, DecoderSpeed::FiveBits).ok()?;
    Some(decoded.into())
}
