# Prints what the documents $new have lost of the documents $old. Under either $rule, members may be added.
#
#   same    Every value is as it was.
#   alike   Every member is there and of its type, and those that give the outcome are as they were.

def show: map(tostring) | join("/");

def changed_values($path; $was; $is):
  if ($was | type) == "object" and ($is | type) == "object" then
    ($was | keys[]) as $key
    | if $is | has($key) then changed_values($path + [$key]; $was[$key]; $is[$key])
      else "\($path + [$key] | show) is gone" end
  elif ($was | type) == "array" and ($is | type) == "array" and ($was | length) == ($is | length) then
    range($was | length) as $index | changed_values($path + [$index]; $was[$index]; $is[$index])
  elif $was != $is then "\($path | show) was \($was | tojson), and is \($is | tojson)"
  else empty end;

# An array's elements are taken together. A member that was null may now be anything, and notices come and go.
def shape($with_null):
  map(del(.notices[]?))
  | [paths as $path | ($path | map(if type == "number" then "*" else . end) | show) as $name
    | $name, (getpath($path) | select(. != null or $with_null) | "\($name), as \(type),")]
  | unique;

def outcome:
  map({format_version, command, status, event, outcome, domain, sub_domain, nodes, first_bad_layer,
       stage: .failure.stage, actions: [.actions[]? | {host, action, state}],
       hosts: [.hosts | arrays[] | objects | {hostname, status}],
       devices: [.test_categories[]?.tests[].results[]? | {host_id, entity_id, status}],
       errors: [.findings[]? | select(.severity == "error") | {kind, devices}]}
      | with_entries(select(.value != null)));

if $rule == "same" then changed_values([]; $old; $new)
else
  ((($old | shape(false)) - ($new | shape(true)))[] | "\(.) is gone"),
  changed_values([]; $old | outcome; $new | outcome)
end
