local stack = require "stack"

describe("a stack", function()
  it("grows", function() assert.are.equal(2, stack.push({ "a" }, "b")) end)
  it("refuses nil", function() assert.has_error(function() stack.push({}) end, "nothing to push") end)
  it("is watched", function()
    local push = spy.on(stack, "push")
    stack.push({}, 1)
    assert.spy(push).was.called(1)
  end)
  it("fails on purpose", function() assert.are.same({ 1 }, { 2 }) end)
  pending("shrinks")
end)
