//! The beginning and the end of a runtime.

use crate::Context;
use crate::heap::Header;
use crate::object::{Event, Slot, Status, Tag, Value};

impl Context {
    /// A runtime with no libraries and no JIT.
    pub fn new() -> Box<Self> {
        let mut context = Self::unpopulated();
        context.populate();
        context
    }

    fn populate(&mut self) {
        self.renew_budget();
        for &event in Event::ALL {
            let name = self.string(event.name());
            name.header.aux.set(event as u8 + 1);
            name.header.set(Header::OBSERVED);
            self.event_names.push(name);
        }
        for tag in Tag::ALL {
            let name = self.string(tag.name());
            self.type_names.push(name);
        }
        self.main_thread = self.new_thread(Value::NIL);
        self.main_thread.status.set(Status::Active);
        self.load_thread(self.main_thread);
        self.globals = self.new_dictionary(64);
        self.registry = self.new_dictionary(4);
        self.set_list(self.registry, 0, &[Slot::new(self.main_thread.into()), Slot::new(self.globals.into())])
            .expect("there is no limit yet");
    }

    /// Closes the main thread's variables and runs every finalizer, as the runtime is about to be dropped.
    pub fn shut_down(&mut self) {
        self.while_closing(|context| {
            context.close_abandoned(None);
            context.finalize_all();
        });
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // Also first, since a `Drop` may panic.
        self.withdraw_alarm();
        // SAFETY: this is the last use of the context.
        unsafe { self.drop_all_objects() };
        self.withdraw_alarm();
    }
}
