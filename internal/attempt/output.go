package attempt

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"deputy/internal/text"
	"deputy/profiles"
	"deputy/runner"
)

// maxOutputJSON is the longest answer that is read as JSON.
const maxOutputJSON = 4 << 20

// verifyOutput fills in the product's output, or says once what is wrong with the answer.
func (v *verifier) verifyOutput() (repair string, err error) {
	if len(v.plan.Settings.OutputSchema) == 0 {
		return "", nil
	}
	schema, err := profiles.CompileSchema(v.plan.Settings.OutputSchema)
	if err != nil {
		return "", err
	}
	answer, err := v.wholeAnswer()
	if err == nil {
		v.product.Output, err = matchingJSON(answer, schema)
	}
	if err == nil {
		return "", nil
	}
	problem := text.Ends(err.Error(), maxReported)
	if v.outputRepaired {
		return "", &runner.Error{Class: InvalidOutput, Message: "the answer does not match output_schema, even after one repair: " + problem}
	}
	v.outputRepaired = true
	v.mu.Lock()
	v.plan.Agent.AnswerOnly = true
	v.mu.Unlock()
	return "Your answer does not match the required JSON Schema: " + problem + "\n\nAnswer again with the corrected JSON and nothing else.", nil
}

func (a *Attempt) wholeAnswer() (string, error) {
	if a.product.AnswerFile == "" {
		return a.product.Answer, nil
	}
	file, err := os.Open(filepath.Join(a.folder(), a.product.AnswerFile))
	if err != nil {
		return "", err
	}
	defer file.Close()
	answer, err := io.ReadAll(io.LimitReader(file, maxOutputJSON+1))
	if err == nil && len(answer) > maxOutputJSON {
		err = fmt.Errorf("it is longer than %d MiB", maxOutputJSON>>20)
	}
	return a.redact.Replace(string(answer)), err
}

// matchingJSON returns the answer's JSON, compacted, if it matches the schema.
func matchingJSON(answer string, schema *jsonschema.Schema) (json.RawMessage, error) {
	found := jsonIn(answer)
	if found == nil {
		return nil, errors.New("it holds no JSON value")
	}
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(found))
	if err == nil {
		err = schema.Validate(value)
	}
	if err != nil {
		return nil, err
	}
	var compact bytes.Buffer
	err = json.Compact(&compact, found)
	return compact.Bytes(), err
}

// jsonIn returns the answer if it is JSON. Models also wrap JSON in a fence or
// in prose, so else it returns the last object or array that starts a line or follows a colon.
func jsonIn(answer string) (found json.RawMessage) {
	if json.Valid([]byte(answer)) {
		return json.RawMessage(answer)
	}
	for at := 0; ; {
		next := strings.IndexAny(answer[at:], "{[")
		if next < 0 {
			return found
		}
		at += next
		if before := strings.TrimRight(answer[:at], " \t"); before != "" && !strings.ContainsAny(before[len(before)-1:], "\n:`") {
			at++
			continue
		}
		decoder := json.NewDecoder(strings.NewReader(answer[at:]))
		var value json.RawMessage
		err := decoder.Decode(&value)
		switch broken, isBroken := errors.AsType[*json.SyntaxError](err); {
		case err == nil:
			found, at = value, at+int(decoder.InputOffset())
		case isBroken && broken.Offset < shortestAttempt:
			at++ // prose in brackets
		default:
			return found // a part of broken JSON must not pass for the whole
		}
	}
}

// shortestAttempt is how far text in brackets must parse to count as an attempt at JSON.
const shortestAttempt = 4
