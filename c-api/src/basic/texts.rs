//! The names that the debug interface gives C, which must end in a NUL and outlast the call that gave them.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::sync::{Arc, Weak};

use foldhash::{HashMap, HashSet};
use perilune_vm::bytecode::Source;

use crate::loader::before_nul;

/// A chunk's name, for as long as there is such a chunk. The reference keeps its address from being used again.
type SourceName = (Weak<Source>, Box<[u8]>);

/// See the module.
#[derive(Default)]
pub struct Texts {
    /// Those of variables and functions, which last as long as the runtime.
    names: RefCell<HashSet<CString>>,
    sources: RefCell<HashMap<*const Source, SourceName>>,
}

impl Texts {
    pub fn name(&self, name: &[u8]) -> *const c_char {
        let (name, mut names) = (before_nul(name), self.names.borrow_mut());
        if !names.contains(&name) {
            names.insert(name.clone());
        }
        names.get(&name).expect("it has been added").as_ptr()
    }

    pub fn source(&self, source: &Arc<Source>) -> *const c_char {
        let mut sources = self.sources.borrow_mut();
        if sources.len() == sources.capacity() {
            sources.retain(|_, (source, _)| source.strong_count() > 0);
            let kept = sources.len();
            sources.reserve(kept + 1);
        }
        let copy = || (Arc::downgrade(source), [source.name(), b"\0"].concat().into());
        sources.entry(Arc::as_ptr(source)).or_insert_with(copy).1.as_ptr().cast()
    }
}
