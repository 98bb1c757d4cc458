//! The classes that a name stands for, as people type it.

use std::collections::BTreeMap;

use idhash_header::vm::class_name;

use crate::class::Class;
use crate::holders::Amount;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selection {
    /// The classes whose instances are searched for, with what each has.
    pub classes: BTreeMap<String, Amount>,
    /// The named class has no instance, so those are its subclasses.
    pub are_subclasses: bool,
    /// Else its subclasses that have instances too.
    pub other_subclasses: BTreeMap<String, Amount>,
}

/// Logs often leave out the package, and the outer class.
pub fn is_named(class: &str, name: &str) -> bool {
    class
        .strip_suffix(name)
        .is_some_and(|before| before.is_empty() || before.ends_with(['.', '$']))
}

impl Selection {
    /// `counted` has each class that has instances. Of the ways to read the name, the strictest that fits one counts.
    pub fn of(name: &str, counted: &[(Class, Amount)]) -> Selection {
        let name = name.replace('/', ".").replace(".0x", "/0x");
        let loosely = |name: &str| name.to_lowercase().replace('$', ".");
        let loose_name = loosely(&name);
        let readings: [&dyn Fn(&str) -> bool; 3] = [
            &|class| class_name::fits(class, &name),
            &|class| {
                is_named(class, &name)
                    || name.contains('*') && class_name::fits(class, &format!("*.{name}"))
            },
            &|class| is_named(&loosely(class), &loose_name),
        ];
        let those = |fits: &dyn Fn(&Class) -> bool| {
            let mut amounts = BTreeMap::<String, Amount>::new();
            for (class, amount) in counted.iter().filter(|(class, _)| fits(class)) {
                amounts.entry(class.name.clone()).or_default().add(amount);
            }
            amounts
        };
        let subclasses = |reading: &dyn Fn(&str) -> bool| {
            those(&|class| {
                !reading(&class.name) && class.ancestors.iter().any(|ancestor| reading(ancestor))
            })
        };
        for reading in readings {
            let classes = those(&|class| reading(&class.name));
            if !classes.is_empty() {
                return Selection {
                    classes,
                    are_subclasses: false,
                    other_subclasses: subclasses(reading),
                };
            }
        }
        let classes = readings
            .into_iter()
            .map(subclasses)
            .find(|classes| !classes.is_empty())
            .unwrap_or_default();
        Selection {
            are_subclasses: !classes.is_empty(),
            classes,
            other_subclasses: BTreeMap::new(),
        }
    }

    pub fn has(&self, class: &Class) -> bool {
        self.classes.contains_key(&class.name)
    }

    pub fn total(&self) -> Amount {
        let mut total = Amount::default();
        self.classes.values().for_each(|amount| total.add(amount));
        total
    }
}
