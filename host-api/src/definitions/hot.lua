--- One entry of a report.
---@class perilune.hot.Note
---@field name string
---@field line integer
--- The module that it lies in.
---@field module string
--- Only in `left` and `ambiguous`.
---@field reason string?

--- What a reload did to one module. `tostring` gives its summary.
---@class perilune.hot.Report
---@field module string
--- All of it in one line.
---@field summary string
--- Functions whose closures have new code.
---@field patched perilune.hot.Note[]
--- Definitions and effects that ran.
---@field run perilune.hot.Note[]
--- Definitions that went, and old statements that were undone or stopped.
---@field removed perilune.hot.Note[]
--- What keeps its old code or value although the source has changed.
---@field left perilune.hot.Note[]
--- Functions and locals that could not be matched.
---@field ambiguous perilune.hot.Note[]

--- Loads modules that can be reloaded while the program runs.
---@class perilune.hot
local hot = {}

--- As `require`, for a source file along `package.path`, which becomes reloadable.
---@param name string
---@return any module
---@return string? file
function hot.require(name) end

--- Reads the files again and reloads them as one transaction. Gives a report for each, or nil and a message.
---@param name string
---@param ... string
---@return perilune.hot.Report? report
---@return any ...
function hot.reload(name, ...) end

--- Has `undo(...)` called when the top-level statement that is running is edited or deleted. Returns the arguments.
---@param undo function
---@param ... any
---@return any ...
function hot.undo(undo, ...) end

--- Forgets the module, and says whether there was one.
---@param name string
---@return boolean
function hot.unload(name) end

return hot
