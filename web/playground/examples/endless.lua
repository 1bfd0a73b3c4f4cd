-- The page stays responsive, and no pcall can swallow Stop.
print("Looping. Press Stop.")
while true do
  pcall(function()
    while true do end
  end)
end
