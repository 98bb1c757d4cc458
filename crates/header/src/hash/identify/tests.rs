//! Streams made by the published formulas, written out again here, with gaps and strays.

use super::*;

/// SplitMix64, which is like none of the generators.
struct Random(u64);

impl Random {
    fn below(&mut self, end: u32) -> u32 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) % u64::from(end)) as u32
    }
}

fn thread(seed: u32, bits: u32) -> impl Iterator<Item = u32> {
    let mut words = [seed, 842_502_087, 0x8767, 273_326_509];
    std::iter::repeat_with(move || {
        let [x, y, z, w] = words;
        let t = x ^ (x << 11);
        words = [y, z, w, w ^ (w >> 19) ^ t ^ (t >> 8)];
        words[3] % (1 << bits)
    })
}

fn park_miller(bits: u32) -> impl Iterator<Item = u32> {
    std::iter::successors(Some(1_234_567u64), |seed| {
        Some(seed * 16807 % 2_147_483_647)
    })
    .map(move |seed| (seed % (1 << bits)) as u32)
}

fn android() -> impl Iterator<Item = u32> {
    let seeds = std::iter::successors(Some(987_654_321 + 1_700_000_000u64), |seed| {
        Some((seed * 1_103_515_245 + 12345) % (1 << 32))
    });
    seeds.map(|seed| seed as u32 & 0x0fff_ffff)
}

fn fit(hashes: &[u32]) -> Option<Fit> {
    identify(
        &hashes
            .iter()
            .map(|&hash| Observed {
                hash,
                address: None,
            })
            .collect::<Vec<_>>(),
    )
    .fit
}

/// Takes 30 values with gaps of up to `widest` draws, puts a stray after every `stray`th, and checks the prediction.
#[track_caller]
fn check(mut stream: impl Iterator<Item = u32>, widest: u32, stray: usize, generator: Generator) {
    let mut random = Random(widest.into());
    let mut hashes = Vec::new();
    for index in 1..=30 {
        hashes.extend(stream.nth(random.below(widest) as usize));
        hashes.extend((index % stray == 0).then(|| 1 + random.below(i32::MAX as u32)));
    }
    let fit = fit(&hashes).unwrap_or_else(|| panic!("nothing fits {hashes:?}"));
    assert_eq!(
        (fit.generator, fit.next),
        (generator, stream.take(PREDICTED).collect()),
        "{hashes:?}"
    );
    assert!(
        (28..=30).contains(&fit.explained),
        "{} of {hashes:?}",
        fit.explained
    );
}

#[test]
fn gaps_and_strays_are_tolerated() {
    let hotspot = Generator::HotSpot;
    for (widest, stray) in [(1, 99), (2, 99), (4, 7), (1, 3), (20_000, 5)] {
        check(
            park_miller(31),
            widest,
            stray,
            hotspot(Strategy::ParkMiller),
        );
        check(
            park_miller(25),
            widest.min(50),
            stray,
            hotspot(Strategy::ParkMiller),
        );
        check(android(), widest.min(2000), stray, Generator::Art);
        check(68.., widest.min(9), stray, hotspot(Strategy::Sequence));
        check(
            thread(1_422_014_746, 31).skip(400),
            widest.min(2000),
            stray,
            hotspot(Strategy::Xorshift),
        );
    }
}

#[test]
fn another_threads_state_is_recovered_with_its_hidden_bits() {
    for (seed, bits, widest, stray) in [
        (7, 31, 1, 99),
        (8, 31, 4, 99),
        (9, 31, 2, 6),
        (10, 25, 1, 9),
        (11, 25, 2, 99),
    ] {
        check(
            thread(seed, bits).skip(5000),
            widest,
            stray,
            Generator::HotSpot(Strategy::Xorshift),
        );
    }
    let every_ninth: Vec<u32> = thread(12, 31).step_by(9).take(10).collect();
    assert_eq!(
        fit(&every_ninth).unwrap().next[0],
        thread(12, 31).nth(82).unwrap()
    );
}

#[test]
fn a_prediction_waits_until_the_hidden_bits_are_known() {
    let hashes: Vec<u32> = thread(99, 31).skip(50).take(17).collect();
    assert_eq!(fit(&hashes[..4]), None);
    for known in [5, 6] {
        let fit = fit(&hashes[..known]).unwrap();
        assert_eq!(
            (fit.generator, fit.next),
            (Generator::HotSpot(Strategy::Xorshift), vec![])
        );
    }
    assert_eq!(fit(&hashes[..7]).unwrap().next, hashes[7..]);
}

#[test]
fn the_thread_seen_last_is_predicted() {
    let hashes: Vec<u32> = [1_422_014_746, 5, 6]
        .into_iter()
        .flat_map(|seed| thread(seed, 31).take(12))
        .collect();
    let fit = fit(&hashes).unwrap();
    assert_eq!(
        (fit.explained, fit.next[0]),
        (36, thread(6, 31).nth(12).unwrap())
    );
}

#[test]
fn a_long_list_is_predicted_from_its_end() {
    let hashes: Vec<u32> = thread(3, 31).take(20_010).collect();
    assert_eq!(fit(&hashes[..20_000]).unwrap().next, hashes[20_000..]);
}

#[test]
fn random_values_fit_nothing() {
    let mut random = Random(2);
    for length in [1, 2, 3, 5, 8, 40, 150] {
        for (lowest, range) in [
            (1, i32::MAX as u32),
            (1, 1 << 28),
            (1, 1 << 25),
            (1, 100_000),
            (1 << 29, 4000),
        ] {
            let hashes: Vec<u32> = (0..length).map(|_| lowest + random.below(range)).collect();
            assert_eq!(fit(&hashes), None, "{hashes:?}");
        }
    }
}

#[test]
fn other_patterns_fit_nothing() {
    let patterns: [fn(u32) -> u32; 5] = [
        |n| n * 1000,
        |n| n * 1_000_000,
        |n| n * n * 7919,
        |n| n.wrapping_mul(0x61c8_8647) >> 1,
        |_| 42,
    ];
    for pattern in patterns {
        assert_eq!(
            fit(&(1..=40).map(pattern).collect::<Vec<_>>()),
            None,
            "{}",
            pattern(2)
        );
    }
}
