//! The stress settings with which Perilune tests itself. `docs/testing.md` describes them.

use perilune_vm::IS_CHECKED;
use perilune_vm::heap::Shortage;

use crate::{Error, HookTriggers, Lua, Result, VmState};

impl Lua {
    /// Applies settings such as `heat=3,collect`, which make rare paths common. It is for testing Perilune.
    #[doc(hidden)]
    pub fn set_stress(&self, settings: &str) -> Result<()> {
        let session = self.0.enter()?;
        for setting in settings.split(',').filter(|setting| !setting.is_empty()) {
            let refusal = |why| Error::runtime(format!("the stress setting '{setting}' {why}"));
            let (name, number) = match setting.split_once('=') {
                Some((name, number)) => (name, Some(number.parse().map_err(|_| refusal("needs a number"))?)),
                None => (setting, None),
            };
            match (name, number) {
                ("verify" | "move" | "resync" | "shortage", _) if !IS_CHECKED => {
                    return Err(refusal("needs a build with debug assertions"));
                }
                ("collect", None) => self.gc_set_stress(true),
                ("verify", None) => session.with(|context| context.stress.verifies_heap = true),
                ("move", None) => session.with(|context| context.stress.moves_stack = true),
                ("resync", None) => session.with(|context| context.stress.resyncs = true),
                ("shortage", Some(request)) => {
                    session.with(|context| context.objects.heap.shortage = Shortage::at(request))
                }
                ("count", Some(period)) => self
                    .set_global_hook(HookTriggers::new().every_nth_instruction(period), |_, _| Ok(VmState::Continue))?,
                (_, Some(number)) if session.with(|context| super::jit::tune(context, name, number)) => {}
                _ => return Err(refusal("is unknown")),
            }
        }
        session.with(|context| context.apply_stress());
        Ok(())
    }

    /// Where the stack ends, if nothing is running, pending or halted. It is for testing Perilune.
    #[doc(hidden)]
    pub fn resting_level(&self) -> Option<u32> {
        self.0.inspect().with(|context| {
            let is_at_rest = context.dispatchers.is_idle()
                && context.pending.in_flight().is_none()
                && context.limits.halt().is_none();
            is_at_rest.then(|| context.stack.position(context.stack.top()))
        })
    }
}
