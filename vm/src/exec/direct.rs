//! Native functions that are called with nothing in between.
//!
//! Such a function has an **entry** of its own, in which the start of its frame, its body and its return are one piece of machine
//! code. An entry does not poll, so a caller takes it only while no poll is wanted and no hook is set.

use crate::Context;
use crate::compiled::RawResult;
use crate::heap::Gc;
use crate::native::{Call, NativeResult};
use crate::object::{Foreign, NativeClosure, PAYLOAD_ALIGNMENT, Pending, Returned, Role, Value};
use crate::objects::Objects;
use crate::stack::Frame;

/// The largest body that lies in its function's own cell.
const MAX_INLINE_BODY: usize = 128;

type Entry = unsafe extern "C" fn(&mut Context, Frame, u32) -> RawResult;

/// The state and the code of a native function.
pub trait NativeBody: Foreign + Sized {
    /// Whether it need not be dropped, and overrides nothing of [`Foreign`].
    const IS_PLAIN: bool;

    fn run(&self, call: &mut Call) -> NativeResult;
}

const fn is_inline<B: NativeBody>() -> bool {
    B::IS_PLAIN && size_of::<B>() <= MAX_INLINE_BODY && align_of::<B>() <= PAYLOAD_ALIGNMENT
}

impl Objects {
    /// A native function that runs `body`.
    #[inline]
    pub fn new_direct<B: NativeBody>(&mut self, body: B) -> Gc<NativeClosure> {
        let entry = enter::<B> as Entry as usize;
        if const { is_inline::<B>() } {
            self.new_native_with(run_in_frame, entry, body, &[], None)
        } else {
            self.new_native_with(run_in_frame, entry, (), &[], Some(Box::new(body)))
        }
    }

    /// The same with upvalues, which may be given any values, as those of a C function may.
    #[inline]
    pub fn new_external<B: NativeBody>(&mut self, body: B, upvalues: &[Value]) -> Gc<NativeClosure> {
        const { assert!(is_inline::<B>()) };
        let native = self.new_native_with(run_in_frame, enter::<B> as Entry as usize, body, upvalues, None);
        native.header.aux.set(Role::External as u8);
        native
    }
}

impl NativeClosure {
    /// Its body, if [`Objects::new_external`] has made it.
    ///
    /// # Safety
    /// Every such function has a `B`.
    pub unsafe fn external_body<B: NativeBody>(&self) -> Option<&B> {
        // SAFETY: as the caller promises.
        self.has_role(Role::External).then(|| unsafe { &*self.payload() })
    }
}

/// # Safety
/// As for [`Context::enter`], and the callee was made from a `B`.
unsafe extern "C" fn enter<B: NativeBody>(context: &mut Context, frame: Frame, count: u32) -> RawResult {
    // SAFETY: the frame holds such a function, and keeps it alive.
    let native = unsafe { Gc::<NativeClosure>::from_address(frame.function().bits() as usize) };
    // SAFETY: that is where `new_direct` has put the body.
    let body: &B = unsafe { if const { is_inline::<B>() } { &*native.payload() } else { native.data_unchecked() } };
    context.stack.start_native(frame, run_in_frame, count as usize);
    match body.run(Call::new(context)) {
        Ok(returned) => context.leave_native(returned).into(),
        Err(pending) => Err::<Returned, _>(pending).into(),
    }
}

/// Runs the function in a frame that has been started, and leaves that frame on top.
fn run_in_frame(call: &mut Call) -> NativeResult {
    let (frame, count, entry) = (call.stack.frame(), call.count(), call.closure().entry);
    let position = call.stack.position(frame.base());
    // SAFETY: the frame holds a call of the function that has this entry.
    let returned = unsafe { call.enter_directly(frame, entry, count) }?;
    let frame = call.stack.frame_at(position);
    call.stack.set_frame(frame);
    Ok(returned)
}

impl Context {
    /// # Safety
    /// As for [`Context::enter`], and `entry` is that of the callee.
    #[inline(always)]
    pub(crate) unsafe fn enter_directly(
        &mut self,
        frame: Frame,
        entry: usize,
        count: usize,
    ) -> Result<Returned, Pending> {
        // SAFETY: as the caller promises.
        unsafe { std::mem::transmute::<usize, Entry>(entry)(self, frame, count as u32) }.unpack()
    }
}
