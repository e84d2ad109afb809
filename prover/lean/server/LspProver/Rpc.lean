import Lean

/-!
The RPC protocol. A request is a line `command {json}`, and a response is a line of JSON. Requests without an `id` are
Pantograph's, and are answered in order. A request with an `id` runs on its own thread, may send partial responses
`{"id", "part"}` before its reply, and can be cancelled with `cancel {"id"}`.
-/
open Lean

namespace LspProver

structure Request where
  args : Json
  cancel : IO.CancelToken
  /-- Sends a partial response before the reply. -/
  emit : Json → IO Unit

abbrev Commands := List (String × (Request → IO Json))

def Request.get (request : Request) (α : Type) [FromJson α] (key : String) : IO α :=
  IO.ofExcept <| (request.args.getObjValAs? α key).mapError (s!"argument `{key}`: {·}")

def Request.get? (request : Request) (α : Type) [FromJson α] (key : String) : IO (Option α) :=
  request.get (Option α) key

def Request.getFlag (request : Request) (key : String) : IO Bool :=
  return (← request.get? Bool key).getD false

/-- The arguments `text`, which has LF line endings, and `fileName`. -/
def Request.getInput (request : Request) : IO Parser.InputContext :=
  return Parser.mkInputContext (← request.get String "text") (← request.get String "fileName")
    (normalizeLineEndings := false)

def errorReply (kind desc : String) : Json :=
  json% { error: $kind, desc: $desc }

def messageToJson (message : Message) : IO Json := do
  let severity := match message.severity with
    | .information => "information" | .warning => "warning" | .error => "error"
  return json% {
    severity: $severity, pos: $(message.pos), endPos: $(message.endPos),
    kind: $(toString message.data.kind), data: $(← message.data.toString) }

def messagesToJson (log : MessageLog) : IO Json :=
  toJson <$> (log.toList.filter (!·.isSilent)).mapM messageToJson

private def handleRequest (commands : Commands) (name : String) (request : Request) : IO Json := do
  let some command := commands.lookup name | return errorReply "command" s!"Unknown command {name}"
  try
    -- A tactic's output must not reach stdout, which carries the protocol.
    return (← IO.FS.withIsolatedStreams (command request)).2
  catch error =>
    return errorReply (if ← request.cancel.isSet then "cancelled" else "command") (toString error)

private def parseLine (line : String) : String × Except String Json :=
  let name := toString (line.takeWhile (· != ' '))
  (name, Json.parse (toString (line.drop name.length)))

def serve (commands : Commands) : IO Unit := do
  let stdin ← IO.getStdin
  let stdout ← Std.Mutex.new (← IO.getStdout)
  let send (line : String) (hasId := false) : IO Unit := stdout.atomically do
    -- A leading newline terminates any output of the user's code.
    (← get).putStr ((if hasId then "\n" else "") ++ line ++ "\n")
    (← get).flush
  let running ← IO.mkRef ({} : Std.HashMap Nat IO.CancelToken)
  let mut previous : Task (Except IO.Error Unit) := .pure (.ok ())
  send "ready."
  repeat
    let line ← stdin.getLine
    -- The client has closed stdin, and a normal exit would wait for running tactics.
    if line.isEmpty then IO.Process.forceExit 0
    let (name, parsed) := parseLine line
    let cancel ← IO.CancelToken.new
    -- In Pantograph's `goal.save`, which has no `stateId`, `id` is the state's.
    let hasRequestId := name != "goal.save" || (parsed >>= (·.getObjVal? "stateId")).isOk
    match parsed, if hasRequestId then parsed >>= (·.getObjValAs? Nat "id") else .error "" with
    | .ok args, .ok id =>
      if name == "cancel" then
        if let some token := (← running.get)[id]? then token.set
      else
        running.modify (·.insert id cancel)
        let emit part := send (json% { id: $id, part: $part }).compress true
        discard <| IO.asTask (prio := .dedicated) do
          let reply ← handleRequest commands name { args, cancel, emit }
          running.modify (·.erase id)
          send (reply.setObjVal! "id" (toJson id)).compress true
    | _, _ =>
      previous ← IO.mapTask (t := previous) (prio := .dedicated) fun _ => do
        let reply ← match parsed with
          | .ok args => handleRequest commands name { args, cancel, emit := fun _ => pure () }
          | .error error => pure (errorReply "command" s!"Invalid JSON: {error}")
        send reply.compress

end LspProver
