package native_test

import "testing"

func TestReasoningDetailsGoBackInWholeBlocks(t *testing.T) {
	r := newRig(t)
	piece := func(members string) string { return delta(`"reasoning_details":[{"index":0,` + members + `}]`) }
	latest := r.streams(piece(`"type":"reasoning.text","text":"Let me ","format":"f"`)+piece(`"type":"reasoning.text","text":"see."`)+
		piece(`"type":"reasoning.text","signature":"signed"`)+piece(`"type":"reasoning.text","text":"Again."`)+
		piece(`"type":"reasoning.summary","summary":"Sh"`)+piece(`"type":"reasoning.summary","summary":"ort"`)+
		piece(`"type":"reasoning.encrypted","id":"a","data":"one"`)+piece(`"type":"reasoning.encrypted","id":"b","data":"two"`)+
		delta(`"content":"First."`)+finish("stop"),
		delta(`"content":"Second."`)+finish("stop"))
	r.Succeed("go")
	r.Resume()
	r.Succeed("again")
	contains(t, latest(), `"reasoning_details":[{"type":"reasoning.text","format":"f","index":0,"text":"Let me see.","signature":"signed"},`+
		`{"type":"reasoning.text","index":0,"text":"Again."},{"type":"reasoning.summary","index":0,"summary":"Short"},`+
		`{"type":"reasoning.encrypted","id":"a","index":0,"data":"one"},{"type":"reasoning.encrypted","id":"b","index":0,"data":"two"}]`)
}
