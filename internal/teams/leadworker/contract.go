package leadworker

import (
	"encoding/json"
	"fmt"
	"strings"

	"deputy/profiles"
)

const jsonFormat = "json"

// contract is the form that a task's answer must have. A bare string is its format.
type contract struct {
	Format string   `json:"format"`
	Fields []string `json:"required_fields"`
}

func (c *contract) UnmarshalJSON(data []byte) error {
	type plain contract
	if data[0] == '"' {
		return json.Unmarshal(data, &c.Format)
	}
	return json.Unmarshal(data, (*plain)(c))
}

// active returns the contract that holds: the task's own, else the team's, else none.
func (c contract) active(rules profiles.TeamRules) contract {
	if c.Format = strings.ToLower(strings.TrimSpace(c.Format)); c.Format != "" {
		return c
	}
	if len(c.Fields) == 0 {
		c.Fields = rules.RequiredFields
	}
	if len(c.Fields) > 0 {
		c.Format = jsonFormat
	}
	return c
}

// fault says why a run is not verified, or "".
func (c contract) fault(run outcome, rules profiles.TeamRules) string {
	switch {
	case run.Failure != "":
		return run.Failure
	case blank(run.Answer):
		return "the answer is empty"
	case !rules.RequireStructured || c.Format != jsonFormat:
		return ""
	}
	var object map[string]json.RawMessage
	if err := readObject(run.Answer, &object); err != nil {
		return "the answer must be a JSON object, but " + err.Error()
	}
	var missing []string
	for _, field := range c.Fields {
		// null, too, reads as an empty string.
		var text string
		if value, present := object[field]; !present || json.Unmarshal(value, &text) == nil && blank(text) {
			missing = append(missing, field)
		}
	}
	if len(missing) > 0 {
		return fmt.Sprintf("the answer lacks these required fields, or has them null or blank: %s", strings.Join(missing, ", "))
	}
	return ""
}
