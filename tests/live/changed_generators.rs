//! JVMs whose generator of hashes is changed while they run, in their x86 code.
#![cfg(target_arch = "x86_64")]

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::process::Command;

use serde_json::Value;

use crate::support::*;

/// The hashes that each thread takes after the change.
const CHANGED: u64 = 2000;

/// More first hashes than are compared with all six models, so that the rest take the shortcut.
const LATE: u64 = 70_000;

/// The libjvm of a running JVM.
struct Libjvm {
    memory: File,
    /// The name, address and size of each symbol.
    symbols: Vec<(String, u64, usize)>,
}

impl Libjvm {
    fn of(jvm: &Running) -> Libjvm {
        let hex = |text: &str| u64::from_str_radix(text, 16).unwrap();
        let maps = fs::read_to_string(format!("/proc/{}/maps", jvm.pid())).unwrap();
        let mapping = maps
            .lines()
            .find(|line| line.ends_with("libjvm.so"))
            .unwrap();
        let (base, path) = (
            hex(mapping.split('-').next().unwrap()),
            &mapping[mapping.find('/').unwrap()..],
        );
        let listing = run(Command::new("nm").args(["--print-size", "--no-sort", path])).stdout;
        let symbols =
            listing
                .lines()
                .filter_map(|line| match line.split(' ').collect::<Vec<_>>()[..] {
                    [address, size, _, name] => {
                        Some((name.to_owned(), base + hex(address), hex(size) as usize))
                    }
                    _ => None,
                });
        let memory = File::options()
            .read(true)
            .write(true)
            .open(format!("/proc/{}/mem", jvm.pid()))
            .unwrap();
        Libjvm {
            memory,
            symbols: symbols.collect(),
        }
    }

    fn address(&self, name: &str) -> u64 {
        self.symbols
            .iter()
            .find(|symbol| symbol.0 == name)
            .unwrap()
            .1
    }

    /// Offers `change` each four bytes of the functions that draw hashes, with their address.
    fn rewrite(&self, change: impl Fn(u64, [u8; 4]) -> Option<[u8; 4]>) {
        let draws = |name: &str| name.contains("FastHashCode") || name.contains("get_next_hash");
        let mut changes = 0;
        for (_, start, size) in self.symbols.iter().filter(|symbol| draws(&symbol.0)) {
            let mut code = vec![0; *size];
            self.memory.read_exact_at(&mut code, *start).unwrap();
            for (address, old) in (*start..).zip(code.windows(4)) {
                if let Some(new) = change(address, old.try_into().unwrap()) {
                    self.memory.write_all_at(&new, address).unwrap();
                    changes += 1;
                }
            }
        }
        assert!(changes > 0);
    }
}

/// The xorshift shifts by 18 where it should by 19.
fn shift_less(libjvm: &Libjvm) {
    libjvm.rewrite(|_, code| match code {
        [0xc1, register @ 0xe8..=0xef, 19, next] => Some([0xc1, register, 18, next]),
        _ => None,
    });
}

/// The state moves on as it should, but a hash keeps only the upper 12 bits of the value.
fn cut_shorter(libjvm: &Libjvm) {
    let is_operand_of_and = |address: u64| {
        let mut opcode = [0; 2];
        libjvm
            .memory
            .read_exact_at(&mut opcode, address - 2)
            .unwrap();
        matches!(opcode, [_, 0x25] | [0x81, 0xe0..=0xe7])
    };
    libjvm.rewrite(|address, code| {
        let is_mask = u32::from_le_bytes(code) == 0x7fff_ffff && is_operand_of_and(address);
        is_mask.then_some(0x7ff8_0000_u32.to_le_bytes())
    });
}

/// The xorshift stands still: in place of `-XX:hashCode` the code reads a flag that is 4, which stands for the address.
fn ignore_the_flag(libjvm: &Libjvm) {
    let (flag, four) = (
        libjvm.address("hashCode"),
        libjvm.address("TieredStopAtLevel"),
    );
    libjvm.rewrite(|address, code| {
        let distance_to = |target: u64| (target.wrapping_sub(address + 4) as u32).to_le_bytes();
        (code == distance_to(flag)).then(|| distance_to(four))
    });
}

/// The counts of hashes in a JVM that is changed after `before` hashes. `None` if libjvm is stripped.
fn changed(jdk: &Jdk, threads: u64, before: u64, change: fn(&Libjvm)) -> Option<Value> {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("report.json");
    let mut java = jdk.java("hashes");
    java.args([&agent(&format!("file={}", file.display())), "Batches"]);
    let jvm = Running::ready(
        java.args([threads, before / threads, CHANGED].map(|count| count.to_string())),
    );
    let libjvm = Libjvm::of(&jvm);
    if libjvm.symbols.is_empty() {
        say_skipped("libjvm is stripped");
        return None;
    }
    change(&libjvm);
    jvm.finish().success();
    let hashes = read_json(&file)["hashes"].take();
    // The JDK takes up to a few hundred of its own as it starts.
    assert!(
        (before..before + 500).contains(&number(&hashes["matched"])),
        "{}: {hashes}",
        jdk.release
    );
    Some(hashes)
}

#[test]
fn a_changed_formula_is_a_mismatch_early_and_late_on_one_thread_and_on_many() {
    for jdk in jdks() {
        let cases = [(8, LATE), (1, LATE), (1, 1000), (8, 1000)];
        for &(threads, before) in &cases[..if is_full_run() || jdk.release == newest_jdk().release {
            4
        } else {
            1
        }] {
            let Some(hashes) = changed(jdk, threads, before, shift_less) else {
                return;
            };
            // The two shifts agree on a value whose upper 14 bits are 0, once in 16,384 times.
            assert!(
                number(&hashes["mismatched"]) + 10 > threads * CHANGED,
                "{}: {hashes}",
                jdk.release
            );
            assert_eq!(hashes["unverifiable"], 0, "{}: {hashes}", jdk.release);
        }
    }
}

#[test]
fn a_hash_that_no_thread_drew_is_not_taken_for_a_lost_race() {
    for jdk in jdks().filter(|jdk| is_full_run() || jdk.release == newest_jdk().release) {
        for change in [cut_shorter, ignore_the_flag] {
            for (threads, before) in [(1, LATE), (4, 1000), (4, LATE)] {
                let Some(hashes) = changed(jdk, threads, before, change) else {
                    return;
                };
                // The first miss of each thread proves nothing.
                assert!(
                    number(&hashes["mismatched"]) + 20 > threads * CHANGED,
                    "{}: {hashes}",
                    jdk.release
                );
            }
        }
    }
}
