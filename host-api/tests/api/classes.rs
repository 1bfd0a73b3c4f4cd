//! Script classes that extend host types.

use perilune::{AnyUserData, Class, Lua, ObjectLike, Result, Table, UserData, UserDataFields, UserDataMethods};

use crate::support::{HOT, everywhere, in_every_mode, message, run};
use crate::userdata::Account;

struct Monster {
    health: i64,
}

impl UserData for Monster {
    fn add_fields<F: UserDataFields<Self>>(fields: &mut F) {
        fields.add_field_method_get("health", |_, monster| Ok(monster.health));
        fields.add_field_method_set("health", |_, monster, health| {
            monster.health = health;
            Ok(())
        });
    }

    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_method("damage", |_, monster, ()| Ok(monster.health / 10));
        methods.add_function("attack", |_, monster: AnyUserData| Ok(monster.call_method::<i64>("damage", ())? * 100));
    }
}

const MODULE: &str = "local Monster = ...
    local Goblin = Monster:extend()
    function Goblin:init(bonus) self.bonus, self.health = bonus, self.health * 2 end
    function Goblin:damage() return Monster.damage(self) + self.bonus end
    local Chief = Goblin:extend()
    function Chief:damage() return Goblin.damage(self) * 2 end
    return { Goblin = Goblin, Chief = Chief, Unrelated = {} }";

fn module(lua: &Lua) -> Result<Table> {
    run(lua, MODULE, lua.class::<Monster>()?)
}

#[test]
fn the_hosts_calls_reach_overrides_and_overrides_reach_the_base() {
    everywhere(|lua| {
        let module = module(lua)?;
        let make = |name, bonus| module.get::<Class<Monster>>(name)?.instantiate(Monster { health: 10 }, bonus);
        let (goblin, chief, plain) =
            (make("Goblin", 1)?, make("Chief", 5)?, lua.create_userdata(Monster { health: 10 })?);
        let attacks = [&plain, &goblin, &chief].map(|monster| monster.call_method::<i64>("attack", ()).unwrap());
        assert_eq!(attacks, [100, 300, 1400]);
        assert_eq!((chief.borrow::<Monster>()?.health, goblin.get::<i64>("bonus")?), (20, 1));
        Ok(())
    });
}

#[test]
fn hot_code_sees_a_method_that_is_redefined() {
    in_every_mode(|lua, _| {
        let class: Class<Monster> = module(lua)?.get("Goblin")?;
        let source = "local Goblin, goblin, count = ...
            local sum = 0
            for i = 1, count + 1 do
                if i > count then function Goblin:damage() return -sum end end
                sum = sum + goblin:damage()
            end
            return sum";
        assert_eq!(run::<i64>(lua, source, (class.clone(), class.instantiate(Monster { health: 10 }, 1)?, HOT))?, 0);
        Ok(())
    });
}

#[test]
fn only_a_class_of_the_right_type_is_accepted() {
    everywhere(|lua| {
        let module = module(lua)?;
        module.set("Circular", run::<Table>(lua, "local t = {}; t.__index = t; return setmetatable(t, t)", ())?)?;
        for name in ["Unrelated", "Missing", "Circular"] {
            assert!(message(module.get::<Class<Monster>>(name)).contains("expected a class that extends"));
        }
        assert!(module.get::<Class<Account>>("Goblin").is_err());
        Ok(())
    });
}
