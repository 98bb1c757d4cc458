//! The objects that can be reached from one, counted by class. The JVM is not paused, and nothing is hashed.

use std::collections::HashMap;

use super::HotSpot;
use super::visited::Visited;
use crate::header::State;
use crate::jvmti::{Class, Jni, Jvmti, Member, Object, Result};
use crate::layout::{Field, Kind};
use crate::model::{Klass, Shape};

/// Where a walk ends, since what lies beyond is shared by the whole program, or is not kept alive by the graph.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    /// Not counted.
    Class,
    /// Not counted.
    Loader,
    /// The `Reference` is counted, but not its referent.
    Referent,
}

pub struct Tally {
    pub class: String,
    pub objects: u64,
    pub bytes: u64,
}

#[derive(Default)]
pub struct Footprint {
    pub classes: Vec<Tally>,
    /// Indexed by [`Stop`].
    pub stops: [u64; 3],
}

/// How the instances of one class are walked.
struct Plan<'a> {
    name: String,
    klass: Klass,
    shape: Shape,
    /// For a `Class` object and a virtual thread's stack chunk, the shape gives only the fixed part.
    has_own_size: bool,
    has_reference_elements: bool,
    references: Vec<Member<'a>>,
    stop: Option<Stop>,
}

struct Found {
    plan: u32,
    /// `None` for an object at which the walk stopped.
    bytes: Option<u64>,
}

struct Walk<'a, 'h> {
    hotspot: &'h HotSpot,
    jni: Jni<'a>,
    jvmti: Jvmti,
    plans: Vec<Plan<'a>>,
    plan_of: HashMap<Klass, u32>,
    visited: Visited<'a, Found>,
    pending: Vec<u32>,
}

impl HotSpot {
    pub fn footprint(&self, jni: Jni, jvmti: Jvmti, root: Object) -> Result<Footprint> {
        // SAFETY: the result holds no references.
        let visited = unsafe { Visited::new(jni) }?;
        let mut walk = Walk {
            hotspot: self,
            jni,
            jvmti,
            plans: Vec::new(),
            plan_of: HashMap::new(),
            visited,
            pending: Vec::new(),
        };
        walk.add(jni.copy(root).ok_or("the JVM has no room for local references")?, true)?;
        while let Some(position) = walk.pending.pop() {
            walk.follow(position)?;
        }
        walk.total()
    }

    /// The size of any object. `is_class` says that it is a `Class`, for which JDK 8 gives the size of its metadata.
    #[inline]
    pub fn shallow_size(&self, jni: Jni, jvmti: Jvmti, object: Object, is_class: bool) -> Result<u64> {
        if !is_class {
            return jvmti.object_size(object);
        }
        let klass = self.read_header(jni, object)?.klass;
        self.size_of(jni, object, klass).ok_or_else(|| "the object's size could not be read".to_owned())
    }

    /// The instance fields that `class` itself declares, each with the means to read it, unless it is injected or the
    /// class is not linked. JVMTI omits a few on JDK 8: those are marked `true`.
    pub fn readable_fields<'a>(
        &self,
        jni: Jni<'a>,
        jvmti: Jvmti,
        class: Class<'a>,
    ) -> Result<Vec<(Field, Option<Member<'a>>, bool)>> {
        let declared = self.klass_of_mirror(jni, class)?.and_then(|klass| self.classes.declared(klass));
        let declared = declared.ok_or("this JVM records fields in a form that is not known")?;
        let listed = jvmti.members(class).ok().map(|members| {
            members
                .into_iter()
                .map(|(name, descriptor, member)| ((name, descriptor), member))
                .collect::<HashMap<_, _>>()
        });
        let readable = |field: &Field| match listed.as_ref().filter(|_| !field.injected) {
            None => (field.clone(), None, false),
            Some(listed) => match listed.get(&(field.name.clone(), field.descriptor.clone())) {
                Some(&member) => (field.clone(), Some(member), false),
                None => (field.clone(), jni.member(class, &field.name, &field.descriptor), true),
            },
        };
        Ok(declared.instance_fields().map(readable).collect())
    }
}

impl<'a> Walk<'a, '_> {
    fn follow(&mut self, position: u32) -> Result<()> {
        let Some((object, found)) = self.visited.get(position) else { return Ok(()) };
        let (jni, plan) = (self.jni, found.plan as usize);
        if self.plans[plan].has_reference_elements {
            // SAFETY: the plan is that of the object's class, an array of references.
            let array = unsafe { object.assume() };
            return (0..jni.length(array)).try_for_each(|index| self.reach(jni.element(array, index)));
        }
        (0..self.plans[plan].references.len()).try_for_each(|field| {
            // SAFETY: the plan is that of the object's class, and lists only its reference fields.
            self.reach(unsafe { jni.reference(object, self.plans[plan].references[field]) })
        })
    }

    fn reach(&mut self, object: Option<Object<'a>>) -> Result<()> {
        match object {
            Some(object) if !self.visited.contains(object) => return self.add(object, false),
            // SAFETY: this reference was made for this call alone.
            Some(object) => unsafe { self.jni.delete(object) },
            None => {}
        }
        Ok(())
    }

    fn add(&mut self, object: Object<'a>, is_root: bool) -> Result<()> {
        let number = self.plan_for(object)?;
        let plan = &self.plans[number as usize];
        let is_counted = is_root || !matches!(plan.stop, Some(Stop::Class | Stop::Loader));
        let bytes = match plan.shape {
            _ if !is_counted => None,
            Shape::Instance { bytes } if !plan.has_own_size => Some(bytes.into()),
            Shape::Instance { .. } => {
                Some(self.hotspot.shallow_size(self.jni, self.jvmti, object, plan.stop == Some(Stop::Class))?)
            }
            Shape::Array { base, log2_element } => {
                // SAFETY: its class is an array's.
                Some(self.hotspot.settings.array_bytes(base, log2_element, unsafe { self.jni.any_length(object) }))
            }
        };
        let position = self.visited.insert(object, Found { plan: number, bytes })?;
        if is_counted && (plan.has_reference_elements || !plan.references.is_empty()) {
            self.pending.push(position);
        }
        Ok(())
    }

    fn plan_for(&mut self, object: Object) -> Result<u32> {
        let header = self.hotspot.read_header(self.jni, object)?;
        if header.mark.state == State::Marked {
            return Err("an object's header did not hold still long enough to be read".to_owned());
        }
        // A graph has few classes, and neighbours mostly share one.
        let recent = self.plans.iter().rev().take(8).position(|plan| plan.klass == header.klass);
        let known = recent.map(|back| (self.plans.len() - 1 - back) as u32);
        if let Some(number) = known.or_else(|| self.plan_of.get(&header.klass).copied()) {
            return Ok(number);
        }
        let plan = self.plan(object, header.klass)?;
        self.plan_of.insert(header.klass, self.plans.len() as u32);
        self.plans.push(plan);
        Ok(self.plans.len() as u32 - 1)
    }

    fn plan(&mut self, object: Object, klass: Klass) -> Result<Plan<'a>> {
        let (hotspot, jni) = (self.hotspot, self.jni);
        self.visited.make_room(hotspot.classes.ancestry(klass).count())?;
        let class = jni.class_of(object);
        let described = hotspot.classes.name(klass).zip(hotspot.classes.shape(klass));
        let (name, shape) = described
            .filter(|_| matches!(hotspot.klass_of_mirror(jni, class), Ok(Some(it)) if hotspot.classes.is_mirrored_as(klass, it)))
            .ok_or("an object's header does not lead to its class")?;
        let element =
            hotspot.classes.internal_name(klass).and_then(|name| name.strip_prefix('[').map(Kind::of_descriptor));
        let mut plan = Plan {
            has_own_size: matches!(name.as_str(), "java.lang.Class" | "jdk.internal.vm.StackChunk"),
            has_reference_elements: element == Some(Kind::Reference),
            references: Vec::new(),
            stop: None,
            name,
            klass,
            shape,
        };
        for class in std::iter::successors(Some(class).filter(|_| element.is_none()), |&class| jni.superclass(class)) {
            let stop = match hotspot.name_of_mirror(jni, class).as_deref() {
                Some("java.lang.Class") => Some(Stop::Class),
                Some("java.lang.ClassLoader") => Some(Stop::Loader),
                Some("java.lang.ref.Reference") => Some(Stop::Referent),
                _ => None,
            };
            plan.stop = plan.stop.or(stop);
            for (field, member, _) in hotspot.readable_fields(jni, self.jvmti, class)? {
                // The collector links references through `discovered`.
                let is_weak = stop == Some(Stop::Referent) && matches!(field.name.as_str(), "referent" | "discovered");
                if field.kind() == Kind::Reference && !field.injected && !is_weak {
                    plan.references.push(member.ok_or_else(|| format!("{}.{} cannot be read", plan.name, field.name))?);
                }
            }
        }
        Ok(plan)
    }

    fn total(mut self) -> Result<Footprint> {
        let empty = |plan: &Plan| Tally { class: plan.name.clone(), objects: 0, bytes: 0 };
        let mut footprint = Footprint { classes: self.plans.iter().map(empty).collect(), ..Footprint::default() };
        for found in self.visited.values()? {
            let stop = self.plans[found.plan as usize].stop;
            if let Some(stop) = stop.filter(|&stop| stop == Stop::Referent || found.bytes.is_none()) {
                footprint.stops[stop as usize] += 1;
            }
            let tally = &mut footprint.classes[found.plan as usize];
            tally.objects += u64::from(found.bytes.is_some());
            tally.bytes += found.bytes.unwrap_or(0);
        }
        footprint.classes.retain(|tally| tally.objects > 0);
        footprint.classes.sort_by(|one, other| other.bytes.cmp(&one.bytes).then_with(|| one.class.cmp(&other.class)));
        Ok(footprint)
    }
}
