//! The settings that decide where an object's fields go and how large it is.

/// The first release with compact headers as a product feature. Later ones pack alike, but for `@Contended`.
const NEWEST: u32 = 25;

/// One release for each way of packing fields.
pub const PACKINGS: [u32; 3] = [8, 17, NEWEST];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ObjectFormat {
    /// The JDK's feature release: 8, 17, 25.
    pub release: u32,
    /// 8, or 4 on a 32-bit VM.
    pub word_bytes: u32,
    /// The mark word and the class pointer.
    pub header_bytes: u32,
    pub reference_bytes: u32,
    pub alignment: u32,
    /// `-XX:ContendedPaddingWidth`.
    pub contended_padding: u32,
}

impl ObjectFormat {
    /// A field may go in a gap that a superclass left.
    pub fn fills_gaps(&self) -> bool {
        self.release >= 15
    }

    /// A class puts its references first if its superclass ends with one.
    pub fn joins_references(&self) -> bool {
        self.release >= 25
    }

    /// A `@Contended` field may go in a gap that its own group or class left.
    pub fn fills_gaps_between_pads(&self) -> bool {
        self.release >= 27
    }

    /// Array elements start at their own alignment, not at the next word.
    pub fn has_tight_arrays(&self) -> bool {
        self.release >= 23
    }

    pub fn packs_like(&self, other: &ObjectFormat) -> bool {
        (self.fills_gaps(), self.joins_references())
            == (other.fills_gaps(), other.joins_references())
    }

    /// The class pointer is inside the mark word.
    pub fn is_compact(&self) -> bool {
        self.header_bytes <= self.word_bytes
    }

    pub fn with_compressed_oops(self, compressed: bool) -> ObjectFormat {
        let reference_bytes = if compressed { 4 } else { 8 };
        // Up to JDK 14, class pointers follow references.
        let header_bytes = if self.fills_gaps() {
            self.header_bytes
        } else {
            8 + reference_bytes
        };
        ObjectFormat {
            reference_bytes,
            header_bytes,
            ..self
        }
    }

    /// A header of two parts, whose class pointer is compressed if that is asked for and the release allows it.
    pub fn with_class_pointer(self, compressed: bool) -> ObjectFormat {
        let possible = self.fills_gaps() || self.reference_bytes == 4;
        ObjectFormat {
            header_bytes: if compressed && possible { 12 } else { 16 },
            ..self
        }
    }

    /// On a release that lacks compact headers, this includes the upgrade.
    pub fn with_compact_headers(self) -> ObjectFormat {
        let release = if self.release >= 24 {
            self.release
        } else {
            NEWEST
        };
        ObjectFormat {
            release,
            word_bytes: 8,
            header_bytes: 8,
            ..self
        }
    }

    /// The flags that lead to [`Self::with_compact_headers`].
    pub fn compact_header_flags(&self) -> String {
        let unlock = if self.release == 24 {
            "-XX:+UnlockExperimentalVMOptions "
        } else {
            ""
        };
        let narrow = if self.header_bytes == 16 && self.fills_gaps() {
            "-XX:+UseCompressedClassPointers "
        } else {
            ""
        };
        format!("{unlock}{narrow}-XX:+UseCompactObjectHeaders")
    }

    /// The proposed 4-byte header, which no release has.
    pub fn with_projected_header(self) -> ObjectFormat {
        ObjectFormat {
            release: self.release.max(NEWEST),
            header_bytes: 4,
            ..self
        }
    }

    pub fn with_32_bits(self) -> ObjectFormat {
        ObjectFormat {
            word_bytes: 4,
            header_bytes: 8,
            reference_bytes: 4,
            alignment: 8,
            ..self
        }
    }

    /// The nearest settings that another release has.
    pub fn on_release(self, release: u32) -> ObjectFormat {
        let moved = ObjectFormat { release, ..self };
        if self.word_bytes == 4 || (self.is_compact() && release >= 24) {
            moved
        } else {
            moved.with_class_pointer(self.header_bytes < 16)
        }
    }
}
