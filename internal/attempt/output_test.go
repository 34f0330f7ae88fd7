package attempt

import (
	"strings"
	"testing"

	"deputy/profiles"
)

func TestTheLastWholeMatchIsTheOutput(t *testing.T) {
	schema, err := profiles.CompileSchema([]byte(`{"type":"object","required":["n"]}`))
	if err != nil {
		t.Fatal(err)
	}
	const one, fence = `{"n":1}`, "\n```\n"
	for answer, want := range map[string]string{
		`The answer is {"n":1}`:                    one,
		`**Result:** {"n": 1}, as asked.`:          one,
		"[false positives aside]\n" + one:          one,
		"Result: " + one + "\nUnchanged files: []": one,
		`First {"n":0} and then {"n":1}`:           one,
		"In [0, 1) of a 5\" disk:\n" + one:         one,
		fence + `{"a": ` + fence + fence + one:     one,
		`So {"n":"}\"]"}`:                          `{"n":"}\"]"}`,
		strings.Repeat("[ a\n", 1<<19) + one:       one,
		strings.Repeat("[", 1<<21) + one:           "",
		`{"inner": {"n":1}, oops`:                  "",
		`{oops: {"n":1}}`:                          "",
		"{\n  oops: {\"n\":1}":                     "",
		"[1,\n" + one:                              "",
		`[{"n":1}]`:                                "",
		`{"a":1}, "b": {"n":1}}`:                   "",
		`{"n":1}, "b": 2}`:                         "",
		"{\"a\": \"two\n} lines\", \"b\": [" + one: "",
	} {
		if got, err := matchingJSON(answer, schema); string(got) != want || (err == nil) != (want != "") {
			t.Errorf("%.80q gave %s, %v; want %s", answer, got, err, want)
		}
	}
}
