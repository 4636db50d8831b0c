package remote

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/jitonce/jitonce/internal/store/backend/memory"
)

func TestRangesInOrderTakeOneRequestForEachBlock(t *testing.T) {
	data := make([]byte, 2*blockSize+1000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	disk, requests := memory.NewDisk(), 0
	server := disk.At("/store")
	if err := server.Save(t.Context(), "pack", bytes.NewReader(data), int64(len(data)), false); err != nil {
		t.Fatal(err)
	}
	disk.Before = func(context.Context, string, string) error { requests++; return nil }
	var blocks Blocks
	const length = 100_001 // so that some ranges span two blocks, and the last one passes the end
	for offset := 0; offset < len(data); offset += length {
		r, size, err := blocks.Open(t.Context(), server.Open, "pack", int64(offset), length)
		if err != nil || size != int64(len(data)) {
			t.Fatal(offset, size, err)
		}
		if got, _ := io.ReadAll(r); !bytes.Equal(got, data[offset:min(offset+length, len(data))]) {
			t.Fatal("wrong bytes at", offset)
		}
	}
	if requests != 3 {
		t.Fatal(requests, "requests")
	}
}
