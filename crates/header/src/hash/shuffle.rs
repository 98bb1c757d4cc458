//! The orders that a seed decides only on request.

use std::fmt;
use std::str::FromStr;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Shuffle {
    /// Reflected methods and constructors, whose order differs from one JVM to the next.
    pub methods: bool,
    /// Reflected fields and member classes.
    pub fields: bool,
    /// Hash tables, whatever their keys.
    pub maps: bool,
}

impl Shuffle {
    pub const NONE: Shuffle = Shuffle {
        methods: false,
        fields: false,
        maps: false,
    };
    pub const METHODS: Shuffle = Shuffle {
        methods: true,
        ..Shuffle::NONE
    };
    pub const ALL: Shuffle = Shuffle {
        methods: true,
        fields: true,
        maps: true,
    };

    pub fn and(self, other: Shuffle) -> Shuffle {
        Shuffle {
            methods: self.methods || other.methods,
            fields: self.fields || other.fields,
            maps: self.maps || other.maps,
        }
    }

    /// Whether it has orders that the specification allows, and that no JVM of today gives.
    pub fn has_latent(self) -> bool {
        self.fields || self.maps
    }

    pub fn without_latent(self) -> Shuffle {
        Shuffle {
            methods: self.methods,
            ..Shuffle::NONE
        }
    }

    pub fn names(self) -> Vec<&'static str> {
        let all = [
            ("methods", self.methods),
            ("fields", self.fields),
            ("maps", self.maps),
        ];
        all.into_iter()
            .filter(|(_, is_on)| *is_on)
            .map(|(name, _)| name)
            .collect()
    }
}

impl FromStr for Shuffle {
    type Err = &'static str;

    /// A plus joins names too, since a comma ends an agent's option.
    fn from_str(list: &str) -> Result<Shuffle, &'static str> {
        let mut shuffle = Shuffle::NONE;
        for name in list.split([',', '+']) {
            match name.trim().to_ascii_lowercase().as_str() {
                "methods" => shuffle.methods = true,
                "fields" => shuffle.fields = true,
                "maps" => shuffle.maps = true,
                "all" => shuffle = Shuffle::ALL,
                "none" => {}
                _ => return Err("give a list of methods, fields and maps, or all, or none"),
            }
        }
        Ok(shuffle)
    }
}

impl fmt::Display for Shuffle {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Shuffle::ALL => out.write_str("all"),
            Shuffle::NONE => out.write_str("none"),
            _ => out.write_str(&self.names().join(",")),
        }
    }
}
