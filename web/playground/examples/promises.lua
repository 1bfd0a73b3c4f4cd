-- `delay` is a JavaScript function that returns a promise.
for count = 3, 1, -1 do
  print(count)
  delay(0.3):await()
end

-- A script can wait anywhere, even inside gsub.
print((("lift off"):gsub("%a+", function(word)
  delay(0.2):await()
  return word:upper()
end)))
