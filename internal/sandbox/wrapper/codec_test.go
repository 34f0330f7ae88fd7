package wrapper

import (
	"math/rand"
	"reflect"
	"testing"
	"testing/quick"
)

// Random values fill every field, so one that the codec lacks fails here.
func TestEveryFieldSurvivesAndNoCutRecordIsRead(t *testing.T) {
	random := rand.New(rand.NewSource(1))
	for _, empty := range []record{&Plan{}, &ShellState{}} {
		kind := reflect.TypeOf(empty).Elem()
		for range 20 {
			value, _ := quick.Value(kind, random)
			tidy(value)
			text, back := Encode(value.Addr().Interface().(record)), reflect.New(kind)
			if !decode(text, back.Interface().(record)) || !reflect.DeepEqual(back.Elem().Interface(), value.Interface()) {
				t.Fatalf("%s came back changed", kind)
			}
			if decode(text[:random.Intn(len(text))], reflect.New(kind).Interface().(record)) {
				t.Fatalf("a cut %s was read", kind)
			}
		}
	}
}

// tidy leaves no negative number, and no empty list that is not nil.
func tidy(v reflect.Value) {
	switch kind := v.Kind(); {
	case kind == reflect.Int:
		v.SetInt(v.Int() & 0xff)
	case kind == reflect.Struct:
		for _, field := range v.Fields() {
			tidy(field)
		}
	case kind == reflect.Slice && v.Len() == 0:
		v.SetZero()
	case kind == reflect.Slice:
		for i := range v.Len() {
			tidy(v.Index(i))
		}
	}
}
