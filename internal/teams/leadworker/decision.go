package leadworker

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// The decisions of a lead.
const (
	proceed = "continue"
	finish  = "finish"
	abort   = "abort"
)

// decision is a TeamDecision: the lead's whole answer in a round.
type decision struct {
	Decision string      `json:"decision"`
	Summary  string      `json:"round_summary"`
	Tasks    assignments `json:"tasks"`
	Finish   ending      `json:"finish"`
	Abort    struct {
		Reason string `json:"reason"`
	} `json:"abort"`
}

// assignment is a task as the lead wrote it.
type assignment struct {
	ID        string   `json:"id"`
	Worker    string   `json:"worker"`
	Objective string   `json:"objective"`
	DependsOn []ref    `json:"depends_on"`
	Context   []ref    `json:"context_refs"`
	Contract  contract `json:"output_contract"`
}

// ref is a task's id, which may be written with "task:" before it.
type ref string

func (r *ref) UnmarshalText(written []byte) error {
	*r = ref(strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(string(written)), "task:")))
	return nil
}

// assignments are written as a list, or as an object keyed by id.
type assignments []assignment

func (a *assignments) UnmarshalJSON(data []byte) error {
	if !bytes.HasPrefix(data, []byte("{")) {
		return json.Unmarshal(data, (*[]assignment)(a))
	}
	var byID map[ref]assignment
	if err := json.Unmarshal(data, &byID); err != nil {
		return err
	}
	// An object has no order, so what a task names comes before it.
	var add func(id ref)
	add = func(id ref) {
		task, left := byID[id]
		if !left {
			return
		}
		delete(byID, id)
		for _, earlier := range slices.Concat(task.DependsOn, task.Context) {
			add(earlier)
		}
		if task.ID == "" {
			task.ID = string(id)
		}
		*a = append(*a, task)
	}
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		add(id)
	}
	return nil
}

// ending is where the final answer is. A bare string is its content, and a boolean says nothing.
type ending struct {
	Content string `json:"content"`
	TaskID  ref    `json:"task_id"`
}

func (e *ending) UnmarshalJSON(data []byte) error {
	type plain ending
	switch data[0] {
	case '"':
		return json.Unmarshal(data, &e.Content)
	case 't', 'f':
		return nil
	}
	return json.Unmarshal(data, (*plain)(e))
}

// readDecision returns the decision in a lead's answer. The error is written for the lead to act on.
func readDecision(answer string) (d decision, err error) {
	if err := readObject(answer, &d); err != nil {
		return d, err
	}
	switch d.Decision = strings.ToLower(strings.TrimSpace(d.Decision)); d.Decision {
	case proceed:
		return d, nil
	case finish, abort:
	case "synthesize":
		return d, errors.New(`the decision "synthesize" is no longer supported; use "continue" with a task for a writer, then "finish" with finish.task_id`)
	case "blocked":
		return d, errors.New(`the decision "blocked" is no longer supported; use "abort" with abort.reason`)
	default:
		return d, fmt.Errorf(`"decision" is %.80q; it must be "continue", "finish" or "abort"`, d.Decision)
	}
	if len(d.Tasks) > 0 {
		return d, fmt.Errorf(`%q takes no tasks; leave them out, or use "continue"`, d.Decision)
	}
	if d.Decision == abort && blank(d.Abort.Reason) {
		return d, errors.New(`"abort" needs abort.reason`)
	}
	return d, nil
}

// readObject decodes the span from the first { to the last }, since models wrap JSON in fences and prose.
func readObject(answer string, into any) error {
	first, last := strings.Index(answer, "{"), strings.LastIndex(answer, "}")
	if first < 0 || last < first {
		return errors.New("it holds no JSON object")
	}
	err := json.Unmarshal([]byte(answer[first:last+1]), into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%.200s cannot hold a JSON %s", wrong.Field, wrong.Value)
	}
	if err != nil {
		return fmt.Errorf("it is not one valid JSON object: %w", err)
	}
	return nil
}

func blank(s string) bool { return strings.TrimSpace(s) == "" }
