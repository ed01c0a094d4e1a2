//! Reads an LZ4 frame block by block, straight from the batch into the window.
//!
//! It accepts what Java's consumer can read: one frame, whose blocks are independent.

use std::io;

use twox_hash::XxHash32;

use super::decompressor::{Window, split, split_array};

const MAGIC: u32 = 0x184d_2204;

const VERSION_AND_RESERVED: u8 = 0b1100_0011;
const VERSION_1: u8 = 1 << 6;
const INDEPENDENT_BLOCKS: u8 = 1 << 5;
const BLOCK_CHECKSUMS: u8 = 1 << 4;
const CONTENT_SIZE: u8 = 1 << 3;
const CONTENT_CHECKSUM: u8 = 1 << 2;

/// In a block's length: the block is stored as it is.
const STORED: u32 = 1 << 31;
/// One byte of a block never stands for more than this many.
const EXPANSION_MAX: usize = 255;

pub(super) struct Decoder<'a> {
    input: &'a [u8],
    state: State,
}

#[derive(Clone, Copy)]
enum State {
    Start,
    Blocks(Frame),
    End,
}

#[derive(Clone, Copy)]
struct Frame {
    flags: u8,
    block_bytes_max: usize,
}

impl<'a> Decoder<'a> {
    pub(super) fn new(input: &'a [u8]) -> Decoder<'a> {
        Decoder { input, state: State::Start }
    }

    /// Writes a block to the window's room and returns its size, or `None` at the end.
    pub(super) fn next_block(&mut self, window: &mut Window) -> io::Result<Option<usize>> {
        let input = &mut self.input;
        let frame = match self.state {
            State::Start => read_frame_header(input)?,
            State::Blocks(frame) => frame,
            State::End => return Ok(None),
        };
        self.state = State::Blocks(frame);

        let word = u32::from_le_bytes(split_array(input)?);
        let length = (word & !STORED) as usize;
        if length == 0 {
            // Kafka does not verify the content's checksum either; the batch's covers it.
            if frame.flags & CONTENT_CHECKSUM != 0 {
                split(input, size_of::<u32>())?;
            }
            self.state = State::End;
            return Ok(None);
        }
        if length > frame.block_bytes_max {
            return Err(io::Error::other("a block is larger than its frame allows"));
        }
        let block = split(input, length)?;
        if frame.flags & BLOCK_CHECKSUMS != 0
            && u32::from_le_bytes(split_array(input)?) != XxHash32::oneshot(0, block)
        {
            return Err(io::Error::other("a block fails its checksum"));
        }
        if word & STORED != 0 {
            window.room(length).copy_from_slice(block);
            return Ok(Some(length));
        }
        let room = window.room(frame.block_bytes_max.min(length * EXPANSION_MAX));
        lz4_flex::block::decompress_into(block, room).map(Some).map_err(io::Error::other)
    }
}

fn read_frame_header(input: &mut &[u8]) -> io::Result<Frame> {
    if u32::from_le_bytes(split_array(input)?) != MAGIC {
        return Err(io::Error::other("it is not an LZ4 frame"));
    }
    let has_size = input.first().is_some_and(|flags| flags & CONTENT_SIZE != 0);
    let descriptor = split(input, if has_size { 2 + size_of::<u64>() } else { 2 })?;
    let [checksum] = split_array(input)?;
    let (flags, block_size) = (descriptor[0], descriptor[1]);

    if flags & VERSION_AND_RESERVED != VERSION_1 {
        return Err(io::Error::other("the frame has an unknown version or needs a dictionary"));
    }
    if flags & INDEPENDENT_BLOCKS == 0 {
        return Err(io::Error::other("the frame's blocks are linked, and must be independent"));
    }
    if checksum != XxHash32::oneshot(0, descriptor).to_le_bytes()[1] {
        return Err(io::Error::other("the frame's header fails its checksum"));
    }
    let block_bytes_max = match block_size {
        0x40 => 64 << 10,
        0x50 => 256 << 10,
        0x60 => 1 << 20,
        0x70 => 4 << 20,
        _ => return Err(io::Error::other("the frame has an unknown block size")),
    };
    Ok(Frame { flags, block_bytes_max })
}
