//! What a `lua_State` points to.
//!
//! A coroutine gets its [`State`] when C first needs it. That lies in the coroutine's companion, after the extra space, so it
//! lives as long as the coroutine and never moves. What the states of one runtime share is its [`Global`].

use std::cell::{Cell, RefCell};
use std::ptr::NonNull;

use perilune_vm::Context;
use perilune_vm::heap::Gc;
use perilune_vm::object::{Thread, Value};

use crate::abi::{LUA_RIDX_MAINTHREAD, lua_CFunction, lua_Hook, lua_State};
use crate::api::Checks;
use crate::basic::states::Ownership;
use crate::basic::texts::Texts;
use crate::gate::Landing;

/// See the module.
pub struct State {
    pub context: *mut Context,
    pub thread: Gc<Thread>,
    global: NonNull<Global>,
    pub hook: Cell<Option<lua_Hook>>,
}

/// The block of a companion.
#[repr(C)]
struct Companion {
    extra_space: usize,
    state: State,
}

/// See the module.
#[derive(Default)]
pub struct Global {
    pub landing: Landing,
    pub checks: Checks,
    main: Cell<Option<NonNull<Companion>>>,
    /// The one closure of each C function without upvalues, so that two pushes of it are equal. They are rooted for good.
    pub functions: RefCell<foldhash::HashMap<usize, Value>>,
    pub texts: Texts,
    pub panic: Cell<Option<lua_CFunction>>,
    pub ownership: Ownership,
}

impl State {
    /// # Safety
    /// `state` is that of a coroutine that outlives the reference.
    #[inline(always)]
    pub unsafe fn at<'a>(state: *mut lua_State) -> &'a Self {
        // SAFETY: as the caller promises.
        unsafe { &*state.cast() }
    }

    /// The state of a coroutine, which must stay rooted while that is in use. It does not collect.
    #[inline(always)]
    pub fn of<'a>(context: &mut Context, thread: Gc<Thread>) -> &'a Self {
        // SAFETY: the companion lives as long as the coroutine.
        unsafe { &(*Companion::of(context, thread).as_ptr()).state }
    }

    #[inline(always)]
    pub fn as_ptr(&self) -> *mut lua_State {
        std::ptr::from_ref(self).addr() as *mut lua_State
    }

    #[inline(always)]
    pub fn global(&self) -> &Global {
        // SAFETY: the runtime keeps it for as long as it has any coroutine.
        unsafe { self.global.as_ref() }
    }

    pub fn is_main(&self) -> bool {
        // SAFETY: the main coroutine is rooted for good.
        self.global().main.get().is_some_and(|main| unsafe { main.as_ref() }.state.thread == self.thread)
    }
}

impl Companion {
    #[inline(always)]
    fn of(context: &mut Context, thread: Gc<Thread>) -> NonNull<Self> {
        match thread.companion().and_then(|companion| companion.block()) {
            Some(block) => block.cast(),
            None => Self::make(context, thread),
        }
    }

    #[cold]
    fn make(context: &mut Context, thread: Gc<Thread>) -> NonNull<Self> {
        let global = NonNull::from(&*context.extensions.get::<Global>());
        // SAFETY: an extension keeps its address, and this one changes only through its cells.
        let main = &unsafe { global.as_ref() }.main;
        let first = main.get().unwrap_or_else(|| {
            let thread = context.objects.registry().get_integer(LUA_RIDX_MAINTHREAD).as_thread().unwrap_or(thread);
            context.objects.roots.add(thread.into());
            crate::files::accept_streams(context);
            Self::attach(context, thread, global, 0)
        });
        main.set(Some(first));
        // SAFETY: the main coroutine is rooted for good.
        let Self { extra_space, state } = unsafe { first.as_ref() };
        if state.thread == thread { first } else { Self::attach(context, thread, global, *extra_space) }
    }

    fn attach(context: &mut Context, thread: Gc<Thread>, global: NonNull<Global>, extra_space: usize) -> NonNull<Self> {
        let userdata = context.objects.try_new_block(size_of::<Self>(), 0).expect("no limit refuses a small block");
        context.objects.set_companion(thread, userdata);
        let block = userdata.block().expect("it has just been given one").cast();
        // SAFETY: the block is fresh, and has the size of a companion.
        unsafe { block.write(Self { extra_space, state: State { context, thread, global, hook: Cell::new(None) } }) };
        block
    }
}
