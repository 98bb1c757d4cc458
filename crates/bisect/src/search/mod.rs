//! Choosing the runs of a search, and what follows from their results. Nothing here starts a process.

pub mod lines;
mod minimal;
pub mod seeding;
pub mod suite;
#[cfg(test)]
mod tests;
pub mod whole;
