//! Turns what `ss` prints into a table, with one row for each socket at each look.

use anyhow::Context;

const HEADER: &str = "ms\tevent\tid\tpeer\tlocal_port\tbytes_in\tbytes_out\tsegments_in\tsegments_out\t\
                      since_in_ms\tsince_out_ms\tsince_ack_ms\tqueued\n";
/// What `ss` calls the columns from `bytes_in` to `since_ack_ms`. It leaves out those that are 0.
const COUNTERS: [&str; 7] =
    ["bytes_received:", "bytes_acked:", "data_segs_in:", "data_segs_out:", "lastrcv:", "lastsnd:", "lastack:"];

/// Each line is a time in milliseconds, `open` or `closed`, and one socket as `ss -tinHO` prints it.
pub fn from_ss(lines: &str) -> anyhow::Result<String> {
    let mut looks = Vec::new();
    for line in lines.lines() {
        let (time, rest) = line.split_once(' ').with_context(|| format!("no time in {line:?}"))?;
        looks.push((time.parse::<u64>()?, rest.split_whitespace().collect::<Vec<_>>()));
    }
    looks.sort_by_key(|(time, _)| *time);
    let began = looks.first().context("no socket was seen")?.0;

    let mut table = String::from(HEADER);
    let mut peers = Vec::new();
    for (time, words) in &looks {
        let [event, _state, unread, unsent, local, peer, details @ ..] = &words[..] else {
            anyhow::bail!("no socket in {words:?}");
        };
        let id = peers.iter().position(|known| known == peer).unwrap_or(peers.len());
        if id == peers.len() {
            peers.push(*peer);
        }
        let (address, _) = peer.rsplit_once(':').context("the peer has no port")?;
        let (_, port) = local.rsplit_once(':').context("the socket has no port")?;
        let counters = COUNTERS.map(|name| details.iter().find_map(|word| word.strip_prefix(name)).unwrap_or("0"));
        let queued = u8::from(*unread != "0" || *unsent != "0");
        table += &format!("{}\t{event}\t{id}\t{address}\t{port}\t{}\t{queued}\n", time - began, counters.join("\t"));
    }
    Ok(table)
}
