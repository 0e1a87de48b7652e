//! Follows the frames of a WebSocket (RFC 6455), only to know where a Close can go in.

/// A Close frame with the code 1001, going away.
pub const CLOSE: [u8; 4] = [0x88, 2, 0x03, 0xe9];

const FINAL_BIT: u8 = 0x80;
const OPCODE_BITS: u8 = 0x0f;
/// Close has the lowest opcode of the control frames.
const CLOSE_OPCODE: u8 = 8;

#[derive(Default)]
pub struct Frames {
    /// What has come of a frame's header.
    header: Vec<u8>,
    payload_left: u64,
    mid_message: bool,
    /// The app has sent a Close of its own.
    pub closed: bool,
}

impl Frames {
    pub fn is_between_messages(&self) -> bool {
        self.header.is_empty() && self.payload_left == 0 && !self.mid_message
    }

    /// Follows `bytes` to the end of one message at most, and returns how many that took.
    pub fn follow(&mut self, bytes: &[u8]) -> usize {
        let mut taken = 0;
        while let Some(&byte) = bytes.get(taken) {
            if self.payload_left > 0 {
                let count = self.payload_left.min((bytes.len() - taken) as u64);
                self.payload_left -= count;
                taken += count as usize;
            } else {
                self.header.push(byte);
                self.read_header_if_whole();
                taken += 1;
            }
            if self.is_between_messages() {
                break;
            }
        }
        taken
    }

    fn read_header_if_whole(&mut self) {
        // A server's frames have no mask.
        let length = match self.header[..] {
            [_, short] if short & 0x7f < 126 => u64::from(short & 0x7f),
            [_, 126, high, low] => u16::from_be_bytes([high, low]).into(),
            [_, 127, a, b, c, d, e, f, g, h] => u64::from_be_bytes([a, b, c, d, e, f, g, h]),
            // Ten bytes that fit none of these are no frame, so there will never be a place for a Close.
            [_, _, _, _, _, _, _, _, _, _] => u64::MAX,
            _ => return,
        };
        let is_final = self.header[0] & FINAL_BIT != 0;
        let opcode = self.header[0] & OPCODE_BITS;
        // A control frame may come in the middle of a message.
        if opcode < CLOSE_OPCODE {
            self.mid_message = !is_final;
        }
        if opcode == CLOSE_OPCODE {
            self.closed = true;
        }
        self.payload_left = length;
        self.header.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ends_of_messages_are_found_however_the_bytes_are_cut() {
        let messages = [
            vec![0x81, 0],
            [&[0x82, 126, 1, 0][..], &[0x88; 256]].concat(),
            vec![0x01, 1, b'a', 0x89, 1, b'p', 0x00, 0, 0x80, 1, b'b'],
            [&[0x82, 127, 0, 0, 0, 0, 0, 1, 0, 0][..], &[0; 65536]].concat(),
            CLOSE.into(),
        ];
        for size in [1, 2, 3, 7, 100, 100_000] {
            let mut frames = Frames::default();
            let mut lengths = Vec::new();
            let mut length = 0;
            for mut chunk in messages.concat().chunks(size) {
                while !chunk.is_empty() {
                    assert!(!frames.closed || lengths.len() == 4);
                    let taken = frames.follow(chunk);
                    chunk = &chunk[taken..];
                    length += taken;
                    if frames.is_between_messages() {
                        lengths.push(length);
                        length = 0;
                    }
                }
            }
            assert!(frames.closed && lengths.into_iter().eq(messages.iter().map(Vec::len)), "{size}");
        }
    }
}
