// Fill DIR COUNT loose|packed makes DIR/store, with COUNT entries shaped like Numba's and a hit on record for each.
package main

import (
	"crypto/rand"
	"fmt"
	"log"
	"os"
	"strconv"
	"time"

	"github.com/jitonce/jitonce/internal/entry"
	"github.com/jitonce/jitonce/internal/journal"
	"github.com/jitonce/jitonce/internal/manage/inventory/sample"
)

func main() {
	count, err := strconv.Atoi(os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	var parts []string
	for i := range 40 {
		parts = append(parts, fmt.Sprint("config SETTING_", i), "False")
	}
	parts = append(parts, "signature", "(array(float64, 2d, C), int64)")
	store, body := sample.New(os.Args[1]), make([]byte, 2500)
	var hits []journal.Event
	var refs []entry.Ref
	for i := range count {
		_, _ = rand.Read(body[:len(body)/4])
		key := sample.Key(fmt.Sprintf("package.module_%d.kernel_%d", i/100, i), parts...)
		ref := store.Add(entry.Meta{Key: key, Created: time.Now()}, body)
		refs = append(refs, ref)
		if hits = append(hits, sample.Event(journal.Hit, fmt.Sprint(i/1000), time.Now(), key, ref.ID)); len(hits) == 1000 {
			store.Record(hits...)
			if os.Args[3] == "packed" {
				store.Pack(refs...)
			}
			hits, refs = nil, nil
		}
	}
}
