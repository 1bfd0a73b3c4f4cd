//! The common items, under names that do not clash with a host's own: `use perilune::prelude::*`.

#[doc(no_inline)]
pub use crate::{
    AnyUserData as LuaAnyUserData, AsChunk as AsLuaChunk, BorrowedBytes as LuaBorrowedBytes,
    BorrowedStr as LuaBorrowedStr, Chunk as LuaChunk, ChunkMode as LuaChunkMode, Class as LuaClass,
    Either as LuaEither, Error as LuaError, ErrorContext as LuaErrorContext, ExternalError as LuaExternalError,
    ExternalResult as LuaExternalResult, FromLua, FromLuaMulti, Function as LuaFunction, GcGenParams as LuaGcGenParams,
    GcIncParams as LuaGcIncParams, GcMode as LuaGcMode, Held as LuaHeld, HookTriggers as LuaHookTriggers,
    Integer as LuaInteger, IntoLua, IntoLuaMulti, JitMode as LuaJitMode, LightUserData as LuaLightUserData, Lua,
    LuaOptions, LuaString, MetaMethod as LuaMetaMethod, MultiValue as LuaMultiValue, Nil as LuaNil,
    Number as LuaNumber, ObjectLike as LuaObjectLike, RegistryKey as LuaRegistryKey, Result as LuaResult,
    StdLib as LuaStdLib, Table as LuaTable, Thread as LuaThread, ThreadStatus as LuaThreadStatus,
    Traceback as LuaTraceback, UserData as LuaUserData, UserDataFields as LuaUserDataFields,
    UserDataMethods as LuaUserDataMethods, UserDataOwned as LuaUserDataOwned, UserDataRef as LuaUserDataRef,
    UserDataRefMut as LuaUserDataRefMut, UserDataRegistry as LuaUserDataRegistry, Value as LuaValue,
    Variadic as LuaVariadic, VmState as LuaVmState, WeakLua, function::FunctionInfo as LuaFunctionInfo,
    function::LuaNativeFn, function::LuaNativeFnMut, table::TablePairs as LuaTablePairs,
    table::TableSequence as LuaTableSequence, thread::ThreadEvent as LuaThreadEvent,
    thread::ThreadTriggers as LuaThreadTriggers, userdata::UserDataMetatable as LuaUserDataMetatable,
};
#[cfg(feature = "async")]
#[doc(no_inline)]
pub use crate::{AsyncThread as LuaAsyncThread, function::LuaNativeAsyncFn};
#[cfg(feature = "serde")]
#[doc(no_inline)]
pub use crate::{
    DeserializeOptions as LuaDeserializeOptions, LuaSerdeExt, SerializableValue as LuaSerializableValue,
    SerializeOptions as LuaSerializeOptions,
};
