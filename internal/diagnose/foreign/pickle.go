package foreign

import (
	"bytes"
	"encoding/binary"
	"errors"
)

// The opcodes that the scan acts on.
const (
	opStop    = '.'
	opPop     = '0'
	opSetItem = 's'
	opProto   = 0x80
	opMemoize = 0x94
	opFrame   = 0x95
)

var (
	errCutShort = errors.New("is cut short")
	errGarbled  = errors.New("is garbled")
)

// op is one instruction of a pickle.
type op struct {
	code    byte
	raw     []byte // all of it
	payload []byte // the text or bytes that it carries
}

// splitPickles cuts data into the instructions of `count` consecutive pickles. It runs none of them.
func splitPickles(data []byte, count int) ([]op, error) {
	if len(data) > 0 && data[0] != opProto {
		return nil, errGarbled
	}
	var ops []op
	for count > 0 {
		next, err := firstOp(data)
		if err != nil {
			return nil, err
		}
		ops, data = append(ops, next), data[len(next.raw):]
		if next.code == opStop {
			count--
		}
	}
	return ops, nil
}

func firstOp(data []byte) (op, error) {
	if len(data) == 0 {
		return op{}, errCutShort
	}
	code, rest := data[0], data[1:]
	is := func(codes string) bool { return bytes.IndexByte([]byte(codes), code) >= 0 }
	fixed, prefix, lines := 0, 0, 0 // bytes of argument; bytes of a length before it; lines of it
	switch {
	case is("(.012NQRabd}el]ost)u\x81\x85\x86\x87\x88\x89\x8f\x90\x91\x92\x93\x94\x97\x98"):
	case is("Khq\x80\x82"):
		fixed = 1
	case is("M\x83"):
		fixed = 2
	case is("Jjr\x84"):
		fixed = 4
	case is("G\x95"):
		fixed = 8
	case is("UC\x8a\x8c"):
		prefix = 1
	case is("TXB\x8b"):
		prefix = 4
	case is("\x8d\x8e\x96"):
		prefix = 8
	case is("FILPSVgp"):
		lines = 1
	case is("ci"):
		lines = 2
	default:
		return op{}, errGarbled
	}
	for range lines {
		end := bytes.IndexByte(rest[fixed:], '\n')
		if end < 0 {
			return op{}, errCutShort
		}
		fixed += end + 1
	}
	if len(rest) < fixed+prefix {
		return op{}, errCutShort
	}
	var length [8]byte
	copy(length[:], rest[:prefix])
	size := binary.LittleEndian.Uint64(length[:])
	if size > uint64(len(rest)-prefix) {
		return op{}, errCutShort
	}
	return op{code: code, raw: data[:1+fixed+prefix+int(size)], payload: rest[prefix : prefix+int(size)]}, nil
}
