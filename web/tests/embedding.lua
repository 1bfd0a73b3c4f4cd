-- The tests in runner/src/embedding.rs.

assert(#embedding_tests > 0)
for _, test in ipairs(embedding_tests) do test() end
