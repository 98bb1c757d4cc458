//! Where HotSpot puts the fields of one class, given what its superclasses left.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::Kind;
use crate::vm::ObjectFormat;

/// What decides a class's layout: the kinds of its instance fields, in order, and its use of `@Contended`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Declaration {
    pub kinds: Vec<Kind>,
    /// The group of each field.
    pub groups: Vec<Option<u16>>,
    /// The class itself is annotated.
    pub contended: bool,
    /// Up to JDK 14, the VM's own code expects this class's references first, and no gap filled.
    pub pinned: bool,
}

impl Declaration {
    /// The fields of each group, in the order that the groups are first named.
    pub fn members(&self) -> Vec<(u16, Vec<usize>)> {
        let mut members: Vec<(u16, Vec<usize>)> = Vec::new();
        let mut positions = BTreeMap::new();
        for (field, group) in self
            .groups
            .iter()
            .enumerate()
            .filter_map(|(field, group)| Some((field, (*group)?)))
        {
            let position = if group == 0 {
                members.len()
            } else {
                *positions.entry(group).or_insert(members.len())
            };
            if position == members.len() {
                members.push((group, Vec::new()));
            }
            members[position].1.push(field);
        }
        members
    }

    pub fn is_padded(&self) -> bool {
        self.contended || self.groups.iter().any(Option::is_some)
    }

    fn ungrouped(&self) -> Vec<usize> {
        (0..self.kinds.len())
            .filter(|&field| self.groups[field].is_none())
            .collect()
    }
}

pub fn is_pinned(class: &str) -> bool {
    const PINNED: &str = "AssertionStatusDirectives Class ClassLoader StackTraceElement String Throwable \
        ref.Reference ref.SoftReference Boolean Byte Character Short Integer Long Float Double";
    class
        .strip_prefix("java.lang.")
        .is_some_and(|name| PINNED.split(' ').any(|pinned| pinned == name))
}

/// An instance, after the fields of some classes of its hierarchy have been placed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instance {
    /// Where the next field would be appended, after any padding.
    pub end: u32,
    /// The `(offset, size)` of the gaps that alignment left, lowest first.
    pub gaps: Vec<(u32, u32)>,
    /// The end and the kind of the field at the highest offset.
    last_field: Option<(u32, Kind)>,
    /// Some class so far uses `@Contended`.
    padded: bool,
}

impl Instance {
    pub fn empty(format: &ObjectFormat) -> Instance {
        Instance {
            end: format.header_bytes,
            gaps: Vec::new(),
            last_field: None,
            padded: false,
        }
    }

    /// The instance of a subclass, and the offsets of that class's fields.
    pub fn extended(&self, class: &Declaration, format: &ObjectFormat) -> (Instance, Vec<u32>) {
        let mut packer = Packer {
            instance: self.clone(),
            offsets: vec![0; class.kinds.len()],
            class,
            format,
        };
        if format.fills_gaps() {
            packer.pack_into_gaps();
        } else {
            packer.pack_in_blocks();
        }
        packer.instance.padded |= class.is_padded();
        (packer.instance, packer.offsets)
    }
}

struct Packer<'a> {
    instance: Instance,
    offsets: Vec<u32>,
    class: &'a Declaration,
    format: &'a ObjectFormat,
}

impl Packer<'_> {
    /// Since JDK 15: each field takes the smallest gap that holds it, in this class or above.
    fn pack_into_gaps(&mut self) {
        let inherited = self.instance.last_field;
        if self.instance.padded {
            // However many padded classes are above, one pad separates their fields from these.
            self.instance.gaps.clear();
            self.instance.end = inherited.map_or(self.format.header_bytes, |(end, _)| end);
            self.pad();
        }
        if self.class.contended {
            self.pad();
        }
        let may_fill = !(self.class.contended || (self.instance.padded && inherited.is_some()));
        let references_first =
            self.format.joins_references() && matches!(inherited, Some((_, Kind::Reference)));
        let fields = self.sorted(self.class.ungrouped(), references_first);
        self.place(
            fields,
            if may_fill {
                Some(0)
            } else {
                self.class.contended.then(|| self.after_pad()).flatten()
            },
        );
        for (_, fields) in self.class.members() {
            self.pad();
            self.place(self.sorted(fields, false), self.after_pad());
        }
        if self.class.is_padded() {
            self.pad();
        }
    }

    /// From where on gaps may be filled, right after a pad.
    fn after_pad(&self) -> Option<u32> {
        self.format
            .fills_gaps_between_pads()
            .then_some(self.instance.end)
    }

    fn place(&mut self, fields: Vec<usize>, fill_from: Option<u32>) {
        for field in fields {
            if !fill_from.is_some_and(|from| self.fill(field, from)) {
                self.append(field);
            }
        }
    }

    /// Up to JDK 14: each class is a block of its own, and only the gap before its first long is filled.
    fn pack_in_blocks(&mut self) {
        self.instance.gaps.clear();
        self.instance.end = self
            .instance
            .end
            .next_multiple_of(self.format.reference_bytes);
        if self.class.contended {
            self.pad();
        }
        let mut fields = self.sorted(self.class.ungrouped(), self.class.pinned);
        if !self.class.pinned && fields.first().is_some_and(|&field| self.bytes(field) == 8) {
            let first_long = self.instance.end.next_multiple_of(8);
            fields.retain(|&field| {
                let fits = self.instance.end + self.bytes(field) <= first_long;
                if fits {
                    self.append(field);
                }
                !fits
            });
        }
        fields.into_iter().for_each(|field| self.append(field));

        let mut members = self.class.members();
        members.sort_by_key(|(group, _)| *group);
        for (_, fields) in &members {
            self.pad();
            fields.iter().for_each(|&field| self.append(field));
        }
        if !members.is_empty() {
            self.pad();
        }
        if self.class.contended {
            self.pad();
        }
    }

    /// Primitives from the widest down, with the references before or after them.
    fn sorted(&self, mut fields: Vec<usize>, references_first: bool) -> Vec<usize> {
        fields.sort_by_key(|&field| {
            (
                (self.class.kinds[field] == Kind::Reference) != references_first,
                Reverse(self.bytes(field)),
            )
        });
        fields
    }

    fn bytes(&self, field: usize) -> u32 {
        self.class.kinds[field].bytes(self.format)
    }

    fn pad(&mut self) {
        self.instance.end += self.format.contended_padding;
    }

    fn append(&mut self, field: usize) {
        let (end, bytes) = (self.instance.end, self.bytes(field));
        let offset = end.next_multiple_of(bytes);
        if offset > end {
            self.instance.gaps.push((end, offset - end));
        }
        self.offsets[field] = offset;
        self.instance.end = offset + bytes;
        self.instance.last_field = Some((offset + bytes, self.class.kinds[field]));
    }

    /// Of equally small gaps, the last one is taken. Those before `from` are left alone.
    fn fill(&mut self, field: usize, from: u32) -> bool {
        let bytes = self.bytes(field);
        let gaps = self
            .instance
            .gaps
            .iter()
            .copied()
            .enumerate()
            .rev()
            .filter(|(_, (start, _))| *start >= from);
        let fitting =
            gaps.filter(|(_, (start, size))| start.next_multiple_of(bytes) + bytes <= start + size);
        let Some((position, (start, size))) = fitting.min_by_key(|(_, (_, size))| *size) else {
            return false;
        };
        let offset = start.next_multiple_of(bytes);
        let left = [
            (start, offset - start),
            (offset + bytes, start + size - offset - bytes),
        ];
        self.instance.gaps.splice(
            position..=position,
            left.into_iter().filter(|(_, size)| *size > 0),
        );
        self.offsets[field] = offset;
        true
    }
}
