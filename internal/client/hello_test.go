package client

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/jitonce/jitonce/internal/protocol"
)

// fill gives every exported text its own value, so that a field which is added but not sent fails the test.
func fill(value reflect.Value) {
	for field, item := range value.Fields() {
		if item.Kind() == reflect.Struct {
			fill(item)
		} else if item.Kind() == reflect.String && field.IsExported() {
			item.SetString(field.Name + "\xff")
		}
	}
}

func TestAHelloArrivesWhole(t *testing.T) {
	sent := Hello{PID: 7, Settings: map[string]string{"store": "/caf\xe9"}}
	fill(reflect.ValueOf(&sent).Elem())
	if received, err := ReadHello(protocol.NewReader(bytes.NewReader(sent.encode()))); err != nil || !reflect.DeepEqual(received, sent) {
		t.Errorf("%+v became %+v, %v", sent, received, err)
	}
}
