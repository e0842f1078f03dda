-- For wrk: sends the tokens of a file in turn, as bearer tokens. The file is already shuffled.
-- A second argument is a form to post.
local requests, position = {}, 0

function init(args)
  for token in io.lines(args[1]) do
    requests[#requests + 1] = wrk.format(args[2] and "POST", nil, {
      Authorization = "Bearer " .. token,
      ["Content-Type"] = args[2] and "application/x-www-form-urlencoded",
    }, args[2])
  end
  math.randomseed(os.time())
  position = math.random(#requests)
  collectgarbage("stop")
end

function request()
  position = position % #requests + 1
  return requests[position]
end

function done(summary, latency)
  local errors = summary.errors
  io.write(string.format('{"requests":%d,"micros":%d,"p99":%d,"refused":%d,"broken":%d}\n',
    summary.requests, summary.duration, latency:percentile(99), errors.status,
    errors.connect + errors.read + errors.write + errors.timeout))
end
