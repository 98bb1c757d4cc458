//! HotSpot's two encodings of a class's fields, parsed from a copy of their bytes.

const ACCESS_STATIC: u32 = 0x8;

/// A field whose name and descriptor are still indexes: into the VM's own symbols if it is injected, and otherwise
/// into the class's constant pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record {
    pub name: u32,
    pub descriptor: u32,
    pub offset: u32,
    pub is_static: bool,
    pub injected: bool,
    pub is_flat: bool,
    pub contended: Option<u16>,
}

/// Parses the table of JDK 8 to 20: six numbers for each field, then one more for each that has a generic signature.
pub fn parse_table(table: &[u16]) -> Option<Vec<Record>> {
    const ACCESS_INJECTED: u32 = 0x400;
    const ACCESS_GENERIC: u32 = 0x800;
    let mut records = Vec::new();
    let mut rest = table;
    while !rest.is_empty() {
        let (numbers, after) = rest.split_first_chunk::<6>()?;
        let [access, name, descriptor, _constant, low, high] = numbers.map(u32::from);
        rest = if access & ACCESS_GENERIC == 0 {
            after
        } else {
            after.split_last()?.1
        };
        records.push(Record {
            name,
            descriptor,
            // The two lowest bits are a tag.
            offset: (high << 16 | low) >> 2,
            is_static: access & ACCESS_STATIC != 0,
            injected: access & ACCESS_INJECTED != 0,
            is_flat: false,
            contended: None,
        });
    }
    Some(records)
}

/// The masks of a field's flags in the stream, which the VM exports.
#[derive(Clone, Copy, Debug)]
pub struct StreamFlags {
    pub initialized: u32,
    pub injected: u32,
    pub generic: u32,
    pub stable: u32,
    pub contended: u32,
    /// These three are 0 in a JVM without value classes.
    pub null_free: u32,
    pub flat: u32,
    pub null_marker: u32,
}

/// Parses the stream of JDK 21 and later: two counts, then for each field five numbers and those that its flags add.
/// A flag that is not in `known` could add numbers too, so the stream is then refused.
pub fn parse_stream(mut stream: &[u8], known: &StreamFlags) -> Option<Vec<Record>> {
    let mut next = || unsigned5(&mut stream, true);
    let (declared, injected) = (next()?, next()?);
    let mut records = Vec::new();
    for position in 0..declared.checked_add(injected)? {
        let (name, descriptor, offset, access, flags) =
            (next()?, next()?, next()?, next()?, next()?);
        let plain =
            known.initialized | known.injected | known.generic | known.stable | known.contended;
        let unknown = flags & !(plain | known.null_free | known.flat | known.null_marker);
        let injected = flags & known.injected != 0;
        if unknown != 0 || injected != (position >= declared) {
            return None;
        }
        for _ in 0..(flags & (known.initialized | known.generic)).count_ones() {
            next()?;
        }
        let contended = if flags & known.contended == 0 {
            None
        } else {
            Some(next()?.try_into().ok()?)
        };
        for _ in 0..(flags & (known.flat | known.null_marker)).count_ones() {
            next()?;
        }
        let (is_static, is_flat) = (access & ACCESS_STATIC != 0, flags & known.flat != 0);
        records.push(Record {
            name,
            descriptor,
            offset,
            is_static,
            injected,
            is_flat,
            contended,
        });
    }
    Some(records)
}

/// A number of up to five bytes, least significant first, in base 64. A byte up to 191 is the last. Newer releases
/// add one to each byte, so that none is 0.
pub fn unsigned5(stream: &mut &[u8], excludes_zero: bool) -> Option<u32> {
    let mut value = 0u64;
    for position in 0..5 {
        let byte = *stream.split_off_first()?;
        value += u64::from(byte.checked_sub(excludes_zero.into())?) << (6 * position);
        if byte <= 191 {
            break;
        }
    }
    value.try_into().ok()
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    const FLAGS: StreamFlags = StreamFlags {
        initialized: 1,
        injected: 2,
        generic: 4,
        stable: 8,
        contended: 16,
        null_free: 0,
        flat: 64,
        null_marker: 0,
    };

    fn encode(numbers: &[u32]) -> Vec<u8> {
        let mut bytes = Vec::new();
        for mut rest in numbers.iter().copied() {
            for _ in 0..4 {
                if rest < 191 {
                    break;
                }
                bytes.push(192 + ((rest - 191) % 64) as u8);
                rest = (rest - 191) / 64;
            }
            bytes.push(rest as u8 + 1);
        }
        bytes
    }

    #[test]
    fn generic_signatures_at_the_end_of_a_table_are_not_fields() {
        let generic = [0x802, 5, 6, 0, 12 << 2 | 1, 0];
        let table = [[generic; 6].concat(), vec![9; 6]].concat();
        assert_eq!(parse_table(&table).unwrap().len(), 6);
        assert_eq!(parse_table(&table[..41]), None);
    }

    #[test]
    fn a_stream_with_an_unknown_flag_is_refused() {
        assert!(parse_stream(&encode(&[1, 0, 5, 6, 12, 0, 8]), &FLAGS).is_some());
        assert_eq!(
            parse_stream(&encode(&[1, 0, 5, 6, 12, 0, 32]), &FLAGS),
            None
        );
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(2000) })]

        #[test]
        fn a_stream_is_read_whole_or_not_at_all(name: u32, offset: u32, group: u16, extra in 0..300u32) {
            let stream = encode(&[1, 0, name, 7, offset, 8, 1 | 4 | 16, extra, extra, group.into()]);
            let record = Record { name, descriptor: 7, offset, is_static: true, injected: false, is_flat: false, contended: Some(group) };
            prop_assert_eq!(parse_stream(&stream, &FLAGS), Some(vec![record]));
            for length in 0..stream.len() {
                prop_assert_eq!(parse_stream(&stream[..length], &FLAGS), None);
            }
        }

        #[test]
        fn noise_gives_no_more_records_than_it_has_room_for(
            stream in vec(prop_oneof![4 => 1..4u8, 1 => any::<u8>()], 0..60),
            table in vec(any::<u16>(), 0..60),
        ) {
            prop_assert!(parse_stream(&stream, &FLAGS).unwrap_or_default().len() <= stream.len() / 5);
            prop_assert!(parse_table(&table).unwrap_or_default().len() <= table.len() / 6);
        }
    }
}
