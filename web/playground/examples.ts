import coroutines from "./examples/coroutines.lua";
import endless from "./examples/endless.lua";
import errors from "./examples/errors.lua";
import orbits from "./examples/orbits.lua";
import promises from "./examples/promises.lua";

/** Each example's source, by its title. The first is shown at the start. */
export const examples: Record<string, string> = {
  "Orbits, edited live": orbits,
  Coroutines: coroutines,
  Errors: errors,
  "Awaiting promises": promises,
  "An endless loop": endless,
};
