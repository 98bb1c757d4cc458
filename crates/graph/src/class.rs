//! A class, and the part that its instances play on a path.

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Class {
    /// As reports spell it: `java.util.Map$Entry`, `int[]`.
    pub name: String,
    /// The names of its superclasses.
    pub ancestors: Vec<String>,
    pub role: Role,
    /// Its instances seem to be the heads of linked queues, whose first node is soon gone if they are busy.
    pub is_head: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Plain,
    Array,
    /// One of the JDK's collections, or a part of one.
    Collection,
    /// The same, of a kind whose nodes let go of an element when it is removed.
    Queue,
    /// `java.lang.Class`, whose instances hold the static fields.
    Mirror,
    /// The frames of a virtual thread.
    Frames,
    ThreadLocal,
    /// What holds one thread's value of one `ThreadLocal`.
    ThreadLocalEntry,
}

impl Class {
    pub fn new(name: String, ancestors: Vec<String>) -> Class {
        let simple_name = name.rsplit(['.', '$']).next().unwrap_or(&name);
        let is_head = ["Queue", "Deque", "LinkedList", "Stack"]
            .iter()
            .any(|kind| simple_name.ends_with(kind));
        let mut class = Class {
            name,
            ancestors,
            role: Role::Plain,
            is_head,
        };
        class.role = match class.name.as_str() {
            "java.lang.Class" => Role::Mirror,
            "jdk.internal.vm.StackChunk" => Role::Frames,
            "java.lang.ThreadLocal$ThreadLocalMap$Entry" => Role::ThreadLocalEntry,
            name if name.ends_with("[]") => Role::Array,
            name if is_of_collections(name) && has_any(name, &["Queue", "Deque", "LinkedList"]) => {
                Role::Queue
            }
            name if is_of_collections(name) => Role::Collection,
            _ if class.is_a("java.lang.ThreadLocal") => Role::ThreadLocal,
            _ => Role::Plain,
        };
        class
    }

    /// Whether it is the class of this name, or extends it.
    pub fn is_a(&self, name: &str) -> bool {
        self.name == name || self.ancestors.iter().any(|ancestor| ancestor == name)
    }
}

impl Role {
    /// Whether such an object only keeps others, in places that mean nothing to its user.
    pub fn is_container(self) -> bool {
        matches!(self, Role::Array | Role::Collection | Role::Queue)
    }
}

fn has_any(name: &str, parts: &[&str]) -> bool {
    parts.iter().any(|part| name.contains(part))
}

/// Whether this is one of the JDK's collections, or a part of one.
pub fn is_of_collections(name: &str) -> bool {
    let (package, simple) = name.rsplit_once('.').unwrap_or_default();
    let kinds = [
        "List",
        "Map",
        "Set",
        "Queue",
        "Deque",
        "Vector",
        "Stack",
        "Hashtable",
        "Collections",
        "Properties",
    ];
    matches!(package, "java.util" | "java.util.concurrent") && has_any(simple, &kinds)
}
