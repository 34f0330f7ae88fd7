package mcpserver

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"

	"deputy/internal/api"
)

// A param says what the Go field of an argument cannot. Its JSON type, and
// whether it is required, come from the field.
type param struct {
	name, doc string
	enum      []string
	// of describes the members of an object, or of each object in a list.
	of []param
	// unlisted arguments are accepted, but left out of the schema to save bytes.
	unlisted bool
	// null is the JSON that null stands for, if it does not mean absent.
	null string
	// commas lets one string hold several items of a list.
	commas bool
}

func enum[T ~string](values ...T) []string {
	names := make([]string, len(values))
	for i, value := range values {
		names[i] = string(value)
	}
	return names
}

func unlisted(names ...string) []param {
	params := make([]param, len(names))
	for i, name := range names {
		params[i] = param{name: name, unlisted: true}
	}
	return params
}

// A field is a struct field as JSON sees it.
type field struct {
	reflect.StructField
	required bool
}

// fieldsOf returns a struct's fields by JSON name, those of embedded structs included.
func fieldsOf(t reflect.Type) map[string]field {
	if known, ok := knownFields.Load(t); ok {
		return known.(map[string]field)
	}
	fields := map[string]field{}
	for _, f := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		if !f.Anonymous && f.IsExported() && name != "-" {
			fields[name] = field{f, options == ""}
		}
	}
	knownFields.Store(t, fields)
	return fields
}

var knownFields sync.Map

// schema is the part of JSON Schema that both Claude Code and Codex keep.
type schema struct {
	Type        string     `json:"type"`
	Description string     `json:"description,omitempty"`
	Enum        []string   `json:"enum,omitempty"`
	Items       *schema    `json:"items,omitempty"`
	Properties  properties `json:"properties,omitempty"`
	Required    []string   `json:"required,omitempty"`
	Open        bool       `json:"additionalProperties,omitempty"`
}

// properties keep their order, so that a model reads the important ones first.
type properties []property

type property struct {
	name   string
	schema schema
}

func (ps properties) MarshalJSON() ([]byte, error) {
	members := make([][]byte, len(ps))
	for i, p := range ps {
		object, err := api.Marshal(map[string]schema{p.name: p.schema})
		if err != nil {
			return nil, err
		}
		members[i] = object[1 : len(object)-1]
	}
	return slices.Concat([]byte("{"), bytes.Join(members, []byte(",")), []byte("}")), nil
}

func objectSchema(t reflect.Type, params []param) schema {
	object := schema{Type: "object"}
	fields := fieldsOf(t)
	for _, p := range params {
		if p.unlisted {
			object.Open = true
			continue
		}
		member := valueSchema(fields[p.name].Type, p)
		member.Description = p.doc
		object.Properties = append(object.Properties, property{p.name, member})
		if fields[p.name].required {
			object.Required = append(object.Required, p.name)
		}
	}
	return object
}

func valueSchema(t reflect.Type, p param) schema {
	switch name := jsonType(t); {
	case t.Kind() == reflect.Pointer:
		return valueSchema(t.Elem(), p)
	case t.Kind() == reflect.Struct:
		return objectSchema(t, p.of)
	case name == "array":
		return schema{Type: name, Items: new(valueSchema(t.Elem(), p))}
	default:
		return schema{Type: name, Enum: p.enum}
	}
}

// jsonType names the JSON type of a Go type, or returns "" for one that arguments cannot have.
func jsonType(t reflect.Type) string {
	if t == reflect.TypeFor[json.RawMessage]() {
		return "object"
	}
	switch t.Kind() {
	case reflect.Pointer:
		return jsonType(t.Elem())
	case reflect.Struct, reflect.Map:
		return "object"
	case reflect.Slice:
		return "array"
	case reflect.String:
		return "string"
	case reflect.Bool:
		return "boolean"
	case reflect.Int, reflect.Int64:
		return "integer"
	case reflect.Float64:
		return "number"
	}
	return ""
}
