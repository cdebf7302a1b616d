//! Which worker's cache should have a shard. Ballista's own policies know nothing of caches.

use xxhash_rust::xxh3::xxh3_64_with_seed;

/// Gives each key to the slot that scores it highest and has room, so that a slot that joins takes only its share from
/// the others. Returns, for each slot, the positions of its keys. A slot is the hash of a worker's thread.
pub fn assign_shards(keys: &[u64], slots: &[u64]) -> Vec<Vec<usize>> {
    let room = keys.len().div_ceil(slots.len().max(1));
    let mut shares = vec![Vec::new(); slots.len()];
    for (position, key) in keys.iter().enumerate() {
        let open = shares.iter_mut().zip(slots).filter(|(share, _)| share.len() < room);
        if let Some((share, _)) = open.max_by_key(|&(_, &slot)| xxh3_64_with_seed(&key.to_le_bytes(), slot)) {
            share.push(position);
        }
    }
    shares
}

#[test]
fn shares_are_even_and_a_worker_that_joins_moves_little_more_than_its_share() {
    let keys: Vec<u64> = (0..1000).collect();
    let before = assign_shards(&keys, &keys[..9]);
    let after = assign_shards(&keys, &keys[..10]);
    assert!(after.iter().all(|share| share.len() == 100));
    let stayed = before.iter().zip(&after).flat_map(|(old, new)| old.iter().filter(|key| new.contains(key))).count();
    assert!(stayed >= 850, "{stayed}");
}
