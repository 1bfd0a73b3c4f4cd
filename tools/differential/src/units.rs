//! The host types that programs use: one with fields and operators, one with only methods, one with derived fields, and one with metamethods for any key.

use perilune::{Function, Lua, MetaMethod, Result, UserData, UserDataFields, UserDataMethods, UserDataRef, Value};

#[derive(Clone, Copy)]
struct Body(f64);

impl UserData for Body {
    fn add_fields<F: UserDataFields<Self>>(fields: &mut F) {
        fields.add_field("n", 7);
        fields.add_field_method_get("x", |_, body| Ok(body.0));
        fields.add_field_method_get("twin", |_, body| Ok(*body));
        fields.add_field_method_set("x", |_, body, x| {
            body.0 = x;
            Ok(())
        });
    }

    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_method("size", |_, body, more: Option<f64>| Ok(body.0 + more.unwrap_or(0.0)));
        methods.add_method("visit", |_, body, visit: Function| visit.call::<Value>(body.0));
        methods.add_meta_method(MetaMethod::Add, |_, body, other: UserDataRef<Self>| Ok(Self(body.0 + other.0)));
        methods.add_meta_function(MetaMethod::Mul, |_, (factor, body): (f64, UserDataRef<Self>)| {
            Ok(Self(body.0 * factor))
        });
        methods.add_meta_method(MetaMethod::Lt, |_, body, other: UserDataRef<Self>| Ok(body.0 < other.0));
        methods.add_meta_method(MetaMethod::Eq, |_, body, other: UserDataRef<Self>| Ok(body.0 == other.0));
        methods.add_meta_method(MetaMethod::Len, |_, _, ()| Ok(3));
        methods.add_meta_method(MetaMethod::Call, |_, body, first: Value| Ok((body.0, first)));
        methods.add_meta_method(MetaMethod::Concat, |_, _, _: Value| Ok("body"));
    }
}

#[derive(Default, UserData)]
struct Derived {
    x: f32,
    n: i32,
    size: u8,
    absent: bool,
}

struct Named(String);

impl UserData for Named {
    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_method("size", |_, named, ()| Ok(named.0.len()));
        methods.add_method_mut("visit", |_, named, visit: Function| visit.call::<Value>(named.0.len()));
    }
}

struct Open(f64);

impl UserData for Open {
    fn add_fields<F: UserDataFields<Self>>(fields: &mut F) {
        fields.add_field_method_get("n", |_, _| Ok(2));
    }

    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_method("size", |_, _, ()| Ok((1, 2)));
        methods.add_meta_method(MetaMethod::Index, |_, open, _: Value| Ok(open.0));
        methods.add_meta_method_mut(MetaMethod::NewIndex, |_, open, (_, value): (Value, f64)| {
            open.0 = value;
            Ok(())
        });
    }
}

/// Defines `units`, a list of two bodies and then one of each other type, and `body`, which makes another.
pub fn define(lua: &Lua) -> Result<()> {
    let units = [
        lua.pack(Body(1.0))?,
        lua.pack(Body(2.5))?,
        lua.pack(Named("unit".into()))?,
        lua.pack(Open(4.0))?,
        lua.pack(Derived::default())?,
    ];
    lua.globals().set("units", units)?;
    lua.globals().set("body", lua.create_function(|_, x| Ok(Body(x)))?)
}
