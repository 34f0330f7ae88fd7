package yamldoc

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"

	"deputy/internal/suggest"
)

// maxNumber is the largest whole number that survives JSON.
const maxNumber = 1 << 53

// Shorthand is a type that can also be written as one scalar.
type Shorthand interface {
	// Longhand returns the node that the scalar is short for.
	Longhand(scalar Node) Node
}

// Decode fills the struct that target points to. Keys are the fields' JSON
// names, and any other key is an error. A key without a value is as if not
// written, and one value stands for a list of one. The field tags `min`, `max`
// and `oneof` bound a value. A json.RawMessage takes any value.
func (n Node) Decode(target any) *Error {
	return n.decode(reflect.ValueOf(target).Elem(), "", "")
}

func (n Node) decode(v reflect.Value, path string, tag reflect.StructTag) *Error {
	if n.Kind == Null {
		return nil
	}
	switch target := v.Addr().Interface().(type) {
	case *json.RawMessage:
		var err *Error
		*target, err = n.appendJSON(nil)
		return err
	case Shorthand:
		if n.Kind == Scalar {
			n = target.Longhand(n)
		}
	}
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return n.decode(v.Elem(), path, tag)
	case reflect.Struct:
		return n.decodeStruct(v, path)
	case reflect.Map:
		return n.decodeMap(v, path, tag)
	case reflect.Slice:
		return n.decodeList(v, path, tag)
	case reflect.String:
		return n.decodeText(v, path, tag)
	case reflect.Bool:
		return n.decodeBool(v, path)
	default:
		return n.decodeNumber(v, path, tag)
	}
}

func (n Node) decodeStruct(v reflect.Value, path string) *Error {
	fields := fieldsOf(v.Type())
	if n.Kind != Map {
		return n.mismatch(path, fmt.Sprintf(`"key: value" pairs with keys such as %s`, fields.keys[0]))
	}
	for _, member := range n.Children {
		field, known := fields.byKey[member.Key]
		if !known {
			return member.fault(path, suggest.Unknown("key", member.Key, fields.keys))
		}
		if err := member.decode(v.FieldByIndex(field.Index), join(path, member.Key), field.Tag); err != nil {
			return err
		}
	}
	if validator, ok := v.Addr().Interface().(Validator); ok {
		return n.locate(path, validator.Validate())
	}
	return nil
}

func (n Node) locate(path string, err error) *Error {
	if err == nil {
		return nil
	}
	if invalid, ok := errors.AsType[*invalidError](err); ok {
		return &Error{n.lineOf(invalid.key), join(path, err.Error())}
	}
	return n.fault(path, err.Error())
}

func (n Node) decodeMap(v reflect.Value, path string, tag reflect.StructTag) *Error {
	if n.Kind != Map {
		return n.mismatch(path, `"name: value" pairs`)
	}
	v.Set(reflect.MakeMap(v.Type()))
	for _, member := range n.Children {
		if member.Key == "" || !Printable(member.Key) {
			return member.fault(path, fmt.Sprintf("%.80q cannot be a name; use visible characters", member.Key))
		}
		if member.Kind == Null {
			continue
		}
		value := reflect.New(v.Type().Elem()).Elem()
		if err := member.decode(value, join(path, member.Key), tag); err != nil {
			return err
		}
		v.SetMapIndex(reflect.ValueOf(member.Key), value)
	}
	return nil
}

func (n Node) decodeList(v reflect.Value, path string, tag reflect.StructTag) *Error {
	if n.Kind == Scalar && strings.Contains(n.Text, ",") {
		return n.fault(path, `a comma could mean one item or several; write a list, as [a, b] or ["a, b"]`)
	}
	if n.Kind == Scalar && strings.HasPrefix(n.Text, "-") {
		return n.fault(path, `put each item on its own line, with a space after its "-"`)
	}
	items := n.items()
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		if item.Kind == Null {
			return item.fault(path, "an item is empty; remove it, or put ~ or null in quotes")
		}
		if err := item.decode(v.Index(i), path, tag); err != nil {
			return err
		}
	}
	return nil
}

func (n Node) decodeText(v reflect.Value, path string, tag reflect.StructTag) *Error {
	if n.Kind != Scalar {
		return n.mismatch(path, `text (in quotes, if it holds ": " or starts with a bracket)`)
	}
	v.SetString(n.Text)
	if choices := tag.Get("oneof"); choices != "" {
		return n.locate("", OneOf(path, n.Text, strings.Fields(choices)...))
	}
	return nil
}

func (n Node) decodeBool(v reflect.Value, path string) *Error {
	switch strings.ToLower(n.Text) {
	case "true", "yes", "on":
		v.SetBool(true)
	case "false", "no", "off":
		v.SetBool(false)
	default:
		return n.mismatch(path, "true or false")
	}
	return nil
}

// decodeNumber reads the digits itself: yaml.v3 cuts 1.5 to 1 and takes 010 for 8.
func (n Node) decodeNumber(v reflect.Value, path string, tag reflect.StructTag) *Error {
	number, err := strconv.ParseFloat(strings.ReplaceAll(n.Text, "_", ""), 64)
	lowest, highest := bound(tag, "min", -maxNumber), bound(tag, "max", maxNumber)
	switch {
	case err != nil || math.IsNaN(number):
		return n.mismatch(path, "a plain number, with no unit or comma")
	case v.CanInt() && (number != math.Trunc(number) || strings.HasSuffix(n.Text, ".000")):
		return n.mismatch(path, "a whole number")
	case number < lowest:
		return n.mismatch(path, fmt.Sprintf("at least %.0f", lowest))
	case number > highest:
		return n.mismatch(path, fmt.Sprintf("at most %.0f", highest))
	case v.CanInt():
		v.SetInt(int64(number))
	default:
		v.SetFloat(number)
	}
	return nil
}

func bound(tag reflect.StructTag, name string, otherwise float64) float64 {
	if number, err := strconv.ParseFloat(tag.Get(name), 64); err == nil {
		return number
	}
	return otherwise
}

func (n Node) mismatch(path, want string) *Error {
	got := fmt.Sprintf("%.40q", n.Text)
	switch n.Kind {
	case List:
		got = "a list"
	case Map:
		got = "a map"
	}
	return n.fault(path, "expected "+want+", but found "+got)
}

func (n Node) fault(path, message string) *Error {
	if path != "" {
		message = path + ": " + message
	}
	return &Error{n.Line, message}
}

func join(path, key string) string {
	if path == "" {
		return key
	}
	return path + "." + key
}
