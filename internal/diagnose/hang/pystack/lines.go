package pystack

// Each function finds the source line of the instruction at a byte offset, in one format of line table.

// lineIn39 reads pairs of steps, each of which says where the next line starts.
func lineIn39(table []byte, line, offset int) int {
	for ; len(table) >= 2; table = table[2:] {
		if offset -= int(table[0]); offset < 0 {
			break
		}
		line += int(int8(table[1]))
	}
	return line
}

// lineIn310 reads pairs of a length and that stretch's change of line.
func lineIn310(table []byte, line, offset int) int {
	const noLine = -128
	for ; len(table) >= 2 && offset >= 0; table = table[2:] {
		if step := int8(table[1]); step != noLine {
			line += int(step)
		}
		offset -= int(table[0])
	}
	return line
}

// lineIn311 reads the location table. Only the first byte of each record has its top bit set.
func lineIn311(table []byte, line, offset int) int {
	for i, head := range table {
		if head&0x80 == 0 {
			continue
		}
		switch form := int(head >> 3 & 15); form {
		case 11, 12:
			line += form - 10
		case 13, 14:
			line += signedVarint(table[i+1:])
		}
		if offset -= 2 * int(head&7+1); offset < 0 {
			return line
		}
	}
	return 0
}

func signedVarint(data []byte) int {
	value := 0
	for i, b := range data {
		value |= int(b&63) << (6 * i)
		if b&64 == 0 {
			break
		}
	}
	if value&1 == 1 {
		return -(value >> 1)
	}
	return value >> 1
}
