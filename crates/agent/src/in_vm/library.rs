//! libjvm as a file: the names that it exports, and those in its symbol table.

use std::ffi::{CStr, CString, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use object::read::elf::{FileHeader, SectionHeader, Sym};
use object::{NativeEndian, elf};

use super::error::{Error, Result};
use super::mapped::Mapped;
use super::memory::OwnMemory;
use crate::jvmti::JavaVm;
use idhash_hotspot::memory::{Memory, Symbols};

pub struct Library {
    handle: usize,
    base: u64,
    path: CString,
}

#[derive(Clone, Copy)]
pub struct Symbol {
    pub address: u64,
    pub size: u64,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Variable = elf::STT_OBJECT as isize,
    Function = elf::STT_FUNC as isize,
}

impl Library {
    /// The library that implements this JVM.
    pub fn of(vm: JavaVm) -> Result<Library> {
        // SAFETY: the JVM's function table is valid for its whole life.
        let get_env = unsafe { (**vm.raw()).v1_2.GetEnv };
        Library::holding(get_env as *const () as u64).ok_or(Error::NoLibrary)
    }

    /// The loaded library that `address` is in. Code that the JVM has generated is in none.
    pub fn holding(address: u64) -> Option<Library> {
        // SAFETY: dladdr only compares the address, and gives a terminated name when it succeeds.
        unsafe {
            let mut info: libc::Dl_info = std::mem::zeroed();
            if libc::dladdr(address as *const _, &mut info) == 0 {
                return None;
            }
            Some(Library {
                base: info.dli_fbase as u64,
                ..Library::loaded(CStr::from_ptr(info.dli_fname))?
            })
        }
    }

    /// A library that is already loaded, for its exported names.
    pub fn loaded(name: &CStr) -> Option<Library> {
        // SAFETY: a terminated name; with RTLD_NOLOAD nothing is loaded, so no initializer runs.
        let handle =
            unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) } as usize;
        (handle != 0).then(|| Library {
            handle,
            base: 0,
            path: name.to_owned(),
        })
    }

    /// Looks names up in the file's symbol table. `None` if it has none, or is no longer the one that was loaded.
    pub fn symbols<const N: usize>(
        &self,
        kind: Kind,
        names: [&str; N],
    ) -> Option<[Option<Symbol>; N]> {
        let path = Path::new(OsStr::from_bytes(self.path.to_bytes()));
        let file = Mapped::open(path)?;
        // The first page holds the segment sizes and the build id; an upgrade in place changes them.
        if file.bytes().get(..4096)? != (&OwnMemory as &dyn Memory).bytes(self.base, 4096)? {
            return None;
        }
        self.look_up(file.bytes(), kind, &names)?.try_into().ok()
    }

    fn look_up(&self, bytes: &[u8], kind: Kind, names: &[&str]) -> Option<Vec<Option<Symbol>>> {
        let sections = elf::FileHeader64::<NativeEndian>::parse(bytes)
            .ok()?
            .sections(NativeEndian, bytes)
            .ok()?;
        let table = sections
            .symbols(NativeEndian, bytes, elf::SHT_SYMTAB)
            .ok()
            .filter(|table| !table.is_empty())?;
        let strings = sections
            .section(table.string_section())
            .ok()?
            .data(NativeEndian, bytes)
            .ok()?;

        let mut found = vec![None; names.len()];
        for symbol in table
            .iter()
            .filter(|symbol| symbol.st_type() == kind as u8 && !symbol.is_undefined(NativeEndian))
        {
            let text = strings.get(symbol.st_name(NativeEndian) as usize..)?;
            let is_named =
                |name: &&str| text.get(name.len()) == Some(&0) && text.starts_with(name.as_bytes());
            if let Some(index) = names.iter().position(is_named) {
                let address = self.base + symbol.st_value(NativeEndian);
                found[index] = Some(Symbol {
                    address,
                    size: symbol.st_size(NativeEndian),
                });
            }
        }
        Some(found)
    }
}

impl Symbols for Library {
    fn exported(&self, name: &str) -> Option<u64> {
        let name = CString::new(name).ok()?;
        // SAFETY: the handle is never closed, and the name is terminated.
        let address = unsafe { libc::dlsym(self.handle as *mut _, name.as_ptr()) } as u64;
        (address != 0).then_some(address)
    }
}
