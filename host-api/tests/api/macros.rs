//! The derive and attribute macros.

use perilune::{Error, FromLua, Lua, Result, UserData, chunk, userdata_impl};

use crate::support::{everywhere, message, run};

#[derive(Clone, Debug, PartialEq, UserData, FromLua)]
struct Item {
    count: u32,
    #[lua(get, name = "kind")]
    r#type: String,
    #[lua(skip)]
    secret: u8,
}

#[userdata_impl]
impl Item {
    const STACK: u32 = 64;

    #[lua(infallible)]
    fn new(kind: &str) -> Self {
        Self { count: 1, r#type: kind.into(), secret: 7 }
    }

    #[lua(field)]
    fn nothing() -> Self {
        Self::new("nothing")
    }

    #[lua(getter, infallible)]
    fn is_full(&self) -> bool {
        self.count == Self::STACK
    }

    #[lua(setter, name = "stacks", infallible)]
    fn set_stacks(&mut self, stacks: u32) {
        self.count = stacks * Self::STACK;
    }

    fn merge(&mut self, lua: &Lua, other: &mut Self) -> Result<()> {
        if other.r#type != self.r#type {
            return Err(Error::runtime(lua.globals().get::<String>("_VERSION")?));
        }
        self.count += std::mem::take(&mut other.count);
        Ok(())
    }

    #[lua(infallible)]
    fn consume(self) -> u32 {
        self.count + u32::from(self.hidden())
    }

    #[lua(meta, infallible)]
    fn __eq(left: &Self, right: &Self) -> bool {
        left == right
    }

    #[lua(meta, name = "__len", infallible)]
    fn length(&self) -> u32 {
        self.count
    }

    #[lua(infallible)]
    fn label(&self, prefix: Option<&str>) -> String {
        format!("{}{}", prefix.unwrap_or("an "), self.r#type)
    }

    #[lua(skip)]
    fn hidden(&self) -> u8 {
        self.secret
    }

    #[cfg(false)]
    fn absent(&self) -> Result<()> {
        Ok(())
    }
}

#[derive(UserData)]
struct Wrapper<T: Clone + perilune::IntoLua + perilune::FromLua> {
    inner: T,
}

#[test]
fn fields_and_functions_become_members() {
    everywhere(|lua| {
        lua.globals().set("Item", lua.create_proxy::<Item>()?)?;
        let source = "local a, b = Item.new('ore'), Item.new('ore')
            assert(a == b and a.kind == 'ore' and Item.STACK == 64 and Item.nothing.kind == 'nothing')
            a.stacks, b.count = 1, 2
            assert(a.is_full and a:label() == 'an ore' and a:label('the ') == 'the ore')
            a:merge(b)
            return #a, b:consume(), a";
        let expected = Item { count: 66, ..Item::new("ore") };
        assert_eq!(run::<(u32, u32, Item)>(lua, source, ())?, (66, 7, expected));
        assert_eq!(message(run::<()>(lua, "Item.new('a'):merge(Item.new('b'))", ())), "Lua 5.4");
        Ok(())
    });
}

#[test]
fn what_is_skipped_or_read_only_is_out_of_reach() {
    everywhere(|lua| {
        assert!(run::<bool>(lua, "local it = ...; return it.secret == nil and it.hidden == nil", Item::new("ore"))?);
        assert!(message(run::<()>(lua, "(...).kind = 'x'", Item::new("ore"))).contains("read-only field"));
        Ok(())
    });
}

#[test]
fn a_generic_type_with_no_impl_block_has_its_fields() -> Result<()> {
    assert_eq!(run::<i64>(&Lua::new(), "return (...).inner", Wrapper { inner: 3 })?, 3);
    Ok(())
}

#[test]
fn a_chunk_keeps_its_lines_and_captures_variables() -> Result<()> {
    let (lua, table) = (Lua::new(), vec![1, 2]);
    let code = chunk! {
        -- a comment, which captures $nothing
        total = #$table ~= 0 and $table[2] .. [[!]]
        error(total)
    };
    assert_eq!(message(lua.load(code).set_name("=inline").exec()), "inline:3: 2!");
    assert_eq!(lua.globals().get::<String>("total")?, "2!");
    Ok(())
}

mod elsewhere {
    #[perilune::userdata_impl]
    impl super::Item {
        #[lua(infallible)]
        fn doubled(&self) -> u32 {
            self.count * 2
        }
    }
}

#[test]
fn a_type_has_the_members_of_all_its_blocks() -> Result<()> {
    assert_eq!(
        run::<(u32, u32)>(&Lua::new(), "local it = ...; return it:doubled(), it.STACK", Item::new("a"))?,
        (2, 64)
    );
    Ok(())
}
