//! A walk through JNI, which works under every collector however often it runs.

use std::collections::HashMap;

use super::plan::{Footprint, Plan, Reachability, Stop};
use super::visited::Visited;
use crate::in_vm::error::{Error, Result};
use crate::in_vm::objects::ObjectReader;
use crate::in_vm::sizes::{has_own_size, readable_fields, shallow_size};
use crate::jvmti::{self, Jni, Jvmti, Member, Object, ObjectArray};
use idhash_header::State;
use idhash_hotspot::runtime::{Klass, Shape};

struct Known<'a> {
    plan: Plan,
    klass: Klass,
    has_own_size: bool,
    is_flat_array: bool,
    /// For each of the plan's fields, the means to read it, and whether it is flattened.
    members: Vec<(Member<'a>, bool)>,
}

struct Found {
    class: u32,
    /// `None` for an object at which the walk stopped.
    bytes: Option<u64>,
}

struct Walk<'a, 'o> {
    objects: &'o ObjectReader,
    jni: Jni<'a>,
    jvmti: Jvmti,
    weakest: Reachability,
    classes: Vec<Known<'a>>,
    numbers: HashMap<Klass, usize>,
    visited: Visited<'a, Found>,
    pending: Vec<u32>,
}

pub fn measure(
    objects: &ObjectReader,
    jni: Jni,
    jvmti: Jvmti,
    roots: ObjectArray,
    weakest: Reachability,
) -> Result<Footprint> {
    // SAFETY: the result holds no references.
    let visited = unsafe { Visited::new(jni) }?;
    let (classes, numbers, pending) = Default::default();
    let mut walk = Walk {
        objects,
        jni,
        jvmti,
        weakest,
        classes,
        numbers,
        visited,
        pending,
    };
    (0..jni.length(roots)).try_for_each(|index| walk.reach(jni.element(roots, index), true))?;
    while let Some(position) = walk.pending.pop() {
        if let Some((object, found)) = walk.visited.get(position) {
            walk.follow(object, found.class as usize)?;
        }
    }
    for found in walk.visited.values()? {
        let plan = &mut walk.classes[found.class as usize].plan;
        match found.bytes {
            Some(bytes) => (plan.objects, plan.bytes) = (plan.objects + 1, plan.bytes + bytes),
            None => plan.skipped += 1,
        }
    }
    Ok(walk.classes.into_iter().map(|known| known.plan).collect())
}

impl<'a> Walk<'a, '_> {
    /// `class` is the number of the object's class.
    fn follow(&mut self, object: Object, class: usize) -> Result<()> {
        let jni = self.jni;
        if self.classes[class].plan.has_elements {
            // SAFETY: its class is that of an array of objects.
            let array = unsafe { object.assume() };
            for index in 0..jni.length(array) {
                let element = jni.try_element(array, index)?;
                if !self.classes[class].is_flat_array {
                    self.reach(element, false)?;
                } else if !self.follow_copy(element)? {
                    break;
                }
            }
        }
        for field in 0..self.classes[class].members.len() {
            let (member, is_flattened) = self.classes[class].members[field];
            // SAFETY: the members are those of the object's class, and hold objects.
            let value = unsafe { jni.reference(object, member) };
            match is_flattened {
                true if jni.threw() => return Err(jvmti::Error::OutOfHeap.into()),
                true => _ = self.follow_copy(value)?,
                false => self.reach(value, false)?,
            }
        }
        Ok(())
    }

    /// JNI gives a flattened value as a new object, which is not part of the graph, though what it refers to is.
    /// Tells whether values of its class may refer to anything.
    fn follow_copy(&mut self, copy: Option<Object<'a>>) -> Result<bool> {
        let Some(copy) = copy else { return Ok(true) };
        let class = self.class_of(copy)?;
        self.follow(copy, class)?;
        // SAFETY: this reference was made for this call alone.
        unsafe { self.jni.delete(copy) };
        Ok(self.classes[class].plan.leads_on())
    }

    fn reach(&mut self, object: Option<Object<'a>>, is_root: bool) -> Result<()> {
        match object {
            Some(object) if !self.visited.contains(object) => return self.add(object, is_root),
            // SAFETY: this reference was made for this call alone.
            Some(object) => unsafe { self.jni.delete(object) },
            None => {}
        }
        Ok(())
    }

    fn add(&mut self, object: Object<'a>, is_root: bool) -> Result<()> {
        let class = self.class_of(object)?;
        let Known {
            plan, has_own_size, ..
        } = &self.classes[class];
        let bytes = match plan.shape {
            _ if !plan.is_counted(is_root) => None,
            Shape::Instance { bytes } if !has_own_size => Some(bytes.into()),
            Shape::Instance { .. } => Some(shallow_size(
                self.objects,
                self.jni,
                self.jvmti,
                object,
                plan.stop == Some(Stop::Class),
            )?),
            Shape::Array { base, log2_element } => {
                // SAFETY: its class is an array's.
                Some(
                    self.objects
                        .jvm
                        .settings
                        .array_bytes(base, log2_element, unsafe { self.jni.any_length(object) }),
                )
            }
        };
        let position = self.visited.insert(
            object,
            Found {
                class: class as u32,
                bytes,
            },
        )?;
        if bytes.is_some() && plan.leads_on() {
            self.pending.push(position);
        }
        Ok(())
    }

    fn class_of(&mut self, object: Object) -> Result<usize> {
        let header = self.objects.read_header(self.jni, object)?;
        if header.mark.state == State::Marked {
            return Err(Error::KeptMoving);
        }
        // A graph has few classes, and neighbours mostly share one.
        let mut recent = self.classes.iter().enumerate().rev().take(8);
        let known = recent
            .find(|(_, known)| known.klass == header.klass)
            .map(|(number, _)| number);
        if let Some(number) = known.or_else(|| self.numbers.get(&header.klass).copied()) {
            return Ok(number);
        }
        let known = self.learn(object, header.klass)?;
        self.numbers.insert(header.klass, self.classes.len());
        self.classes.push(known);
        Ok(self.classes.len() - 1)
    }

    fn learn(&mut self, object: Object, klass: Klass) -> Result<Known<'a>> {
        let (objects, jni, classes) = (self.objects, self.jni, &self.objects.jvm.classes);
        self.visited.make_room(classes.ancestry(klass).count())?;
        let class = jni.class_of(object);
        objects
            .klass_of_mirror(jni, class)?
            .filter(|&it| classes.is_mirrored_as(klass, it))
            .ok_or(Error::WrongClass)?;
        let plan = Plan::of(classes, klass, self.weakest).ok_or(Error::UnknownFields)?;
        let mut members = Vec::new();
        for (depth, class) in
            std::iter::successors(Some(class), |&class| jni.superclass(class)).enumerate()
        {
            let mut wanted = plan
                .fields
                .iter()
                .filter(|(at, _)| *at == depth)
                .map(|(_, field)| field)
                .peekable();
            let declared = if wanted.peek().is_some() {
                readable_fields(objects, jni, self.jvmti, class)?
            } else {
                continue;
            };
            let by_offset: HashMap<_, _> = declared
                .iter()
                .filter_map(|it| Some((it.field.offset, it.member?)))
                .collect();
            for field in wanted {
                let unreadable = || Error::UnreadableField(format!("{}.{}", plan.name, field.name));
                members.push((
                    *by_offset.get(&field.offset).ok_or_else(unreadable)?,
                    field.is_flat,
                ));
            }
        }
        Ok(Known {
            klass,
            has_own_size: has_own_size(&plan.name),
            is_flat_array: classes.is_flat_array(klass),
            members,
            plan,
        })
    }
}
