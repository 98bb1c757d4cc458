//! For `#[serde(with)]`: a text or list that is empty only when it is unknown, and then is `null` in JSON.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub fn serialize<T: Default + PartialEq + Serialize, S: Serializer>(
    value: &T,
    to: S,
) -> Result<S::Ok, S::Error> {
    (*value != T::default()).then_some(value).serialize(to)
}

pub fn deserialize<'de, T: Default + Deserialize<'de>, D: Deserializer<'de>>(
    from: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or_default())
}
