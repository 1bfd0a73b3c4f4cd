//! Files that cross between the `io` library and C. This module knows only that C has a view of a file, not its layout.

use super::file::File;
use crate::Context;
use crate::heap::Gc;
use crate::native::{Call, NativeResult};
use crate::object::{Pending, Userdata, Value};
use crate::platform::{Relay, Stream};

/// The registry's table of the files that stand in for those that C has made.
const STAND_INS: &str = "_FILES";

/// A file as C sees it. C may close it there, or change how it is closed.
pub trait View {
    fn address(&self) -> usize;
    fn is_open(&self) -> bool;
    /// Marks the file as closed and gives the function that must close it, unless that is this library's job.
    fn take_closer(&self, context: &mut Context) -> Option<Value>;
}

/// Gives the two sides of a userdata that has the metatable of files, if C has made it.
pub type Adopt = fn(Gc<Userdata>) -> Option<(Box<dyn View>, Box<dyn Relay>)>;

#[derive(Default)]
struct Adopter(Option<Adopt>);

/// Lets the library take the files that C makes.
pub fn accept_foreign_files(context: &mut Context, adopt: Adopt) {
    context.extensions.get::<Adopter>().0 = Some(adopt);
}

/// The address of C's view of `userdata`, if that is one of the library's files. `share` makes the view when it is first
/// needed, from the stream if that is open.
pub fn view_of(userdata: Gc<Userdata>, share: impl FnOnce(Option<&mut Stream>) -> Box<dyn View>) -> Option<usize> {
    File::own(userdata).map(|file| file.view(share).address())
}

/// `file:close()`.
pub fn close_file(call: &mut Call) -> NativeResult {
    File::open_argument(call)?.close(call)
}

/// The file that does the work for one that C has made.
#[cold]
pub(super) fn stand_in_for(context: &mut Context, userdata: Gc<Userdata>) -> Result<Option<Gc<Userdata>>, Pending> {
    let Some(adopt) = context.extensions.get::<Adopter>().0 else { return Ok(None) };
    if userdata.metatable.get() != Some(context.registry_table(super::METATABLE)?) {
        return Ok(None);
    }
    let stand_ins = context.weak_registry_table(STAND_INS)?;
    if let Some(known) = context.objects.get(stand_ins, userdata.into()).as_userdata() {
        return Ok(Some(known));
    }
    let Some((view, relay)) = adopt(userdata) else { return Ok(None) };
    let stand_in = File::stand_in(context, view, relay);
    context.set(stand_ins, userdata.into(), stand_in.into()).map(|()| Some(stand_in))
}
