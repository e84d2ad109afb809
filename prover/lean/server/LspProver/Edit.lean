import LspProver.Compatibility
import LspProver.Syntax

/-! Text edits. Offsets are in bytes. -/
open Lean

namespace LspProver

/-- Replaces the bytes from `start` to `end`. The proof is `text` without its `leadingBytes` and `trailingBytes`. -/
structure Edit where
  start : Nat
  «end» : Nat
  text : String
  leadingBytes : Nat
  trailingBytes : Nat
  /-- Whether `text` is a partial proof, which contains `sorry`. -/
  unfinished : Bool
  deriving FromJson

/-- Maps an offset of the old text to the new text. -/
def shiftOffset (edits : Array Edit) (offset : Nat) : Nat :=
  edits.foldl (init := offset) fun shifted edit =>
    if edit.end ≤ offset then shifted + edit.text.utf8ByteSize - (edit.end - edit.start) else shifted

/-- The span of the proof of `edit`, one of `edits`, in the new text. -/
def Edit.getProofSpan (edit : Edit) (edits : Array Edit) : Span :=
  let stop := shiftOffset edits edit.end
  (stop - edit.text.utf8ByteSize + edit.leadingBytes, stop - edit.trailingBytes)

/-- `edits` must be sorted. -/
def applyEdits (edits : Array Edit) (input : Parser.InputContext) : Parser.InputContext := Id.run do
  let bytes := input.fileMap.source.toUTF8
  let mut result := ByteArray.empty
  let mut copiedEnd := 0
  for edit in edits do
    result := result ++ bytes.extract copiedEnd edit.start ++ edit.text.toUTF8
    copiedEnd := edit.end
  let (some firstEdit, editedEnd) := (edits[0]?, result.size) | return input
  let source := String.fromUTF8! (result ++ bytes.extract copiedEnd bytes.size)
  -- In a long file, scanning all of `source` for lines would take longer than checking a proof.
  let lineStarts := input.fileMap.positions.pop
  let mut positions := lineStarts.takeWhile (·.byteIdx ≤ firstEdit.start)
  for offset in [firstEdit.start:editedEnd] do
    if result[offset]! == '\n'.toUInt8 then positions := positions.push ⟨offset + 1⟩
  for start in lineStarts do
    if copiedEnd < start.byteIdx then positions := positions.push ⟨start.byteIdx - copiedEnd + editedEnd⟩
  return mkInputContextOfFileMap { source, positions := positions.push ⟨source.utf8ByteSize⟩ } input.fileName

end LspProver
