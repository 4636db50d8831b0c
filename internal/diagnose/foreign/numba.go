package foreign

import (
	"bytes"
	"debug/elf"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"
)

const (
	wrapperFile   = "guf-"        // starts the names of a gufunc wrapper's files
	wrapperSymbol = "__gufunc__." // comes before the kernel's symbol in the wrapper's
	indexPickles  = 2             // Numba's version, then the table
)

// numbaFunction is one index and the data files that it names, a file for each signature.
type numbaFunction struct {
	index   string
	symbols map[string][]string // what each sound data file defines, by its path
}

// checkNumba checks the indexes (.nbi) and data files (.nbc) of one directory.
func (s *scan) checkNumba(dir string, names []string) {
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !isNumbaFile(name) })
	functions := map[string]numbaFunction{}
	listed := map[string]bool{}
	for _, name := range names {
		if strings.HasSuffix(name, ".nbi") {
			functions[name] = s.numbaIndex(filepath.Join(dir, name), listed)
		}
	}
	for _, name := range names {
		if path := filepath.Join(dir, name); strings.HasSuffix(name, ".nbc") && !listed[path] {
			s.check("numba", path, func(data []byte) error { _, err := splitPickles(data, 1); return err })
		}
	}
	for _, name := range names {
		if kernel, ok := strings.CutPrefix(name, wrapperFile); ok && !s.unread[filepath.Join(dir, kernel)] {
			s.numbaWrappers(functions[name], functions[kernel])
		}
	}
}

// isNumbaFile recognises f-3.py311.nbi and f-3.py311.1.nbc. Other programs use these extensions too.
func isNumbaFile(name string) bool {
	const digits = "0123456789"
	stem, ok := strings.CutSuffix(name, ".nbi")
	if !ok {
		stem, ok = strings.CutSuffix(name, ".nbc")
		stem = strings.TrimSuffix(strings.TrimRight(stem, digits), ".")
	}
	version, isPython := strings.CutPrefix(filepath.Ext(stem), ".py")
	return ok && isPython && strings.IndexAny(version, digits) == 0
}

func (s *scan) numbaIndex(index string, listed map[string]bool) numbaFunction {
	function := numbaFunction{index: index, symbols: map[string][]string{}}
	var ops []op
	s.check("numba", index, func(data []byte) (err error) { ops, err = splitPickles(data, indexPickles); return err })
	for i := range ops {
		name, ok := dataFileAt(ops, i, index)
		if !ok {
			continue
		}
		path := filepath.Join(filepath.Dir(index), name)
		listed[path] = true
		s.Checked++
		data, err := readRegular(path)
		if errors.Is(err, fs.ErrNotExist) {
			s.add(Problem{Runtime: "numba", Kind: Dangling, Path: index, Detail: "names " + name + ", which is missing"},
				func() error { return dropFromIndex(index, name) })
		} else if err != nil {
			s.skip(index, err)
		} else if entry, err := splitPickles(data, 1); err != nil {
			s.add(Problem{Runtime: "numba", Kind: Truncated, Path: path, Detail: err.Error()}, dropEntry(index, path))
		} else {
			function.symbols[path] = definedSymbols(entry)
		}
	}
	return function
}

// numbaWrappers finds the wrappers that were built for another compile of their kernel than the cached one.
// Numba looks a wrapper up by the cached kernel's symbol, gets a null pointer and calls it.
func (s *scan) numbaWrappers(wrappers, kernels numbaFunction) {
	var defined []string
	for _, symbols := range kernels.symbols {
		defined = append(defined, symbols...)
	}
	for path, symbols := range wrappers.symbols {
		for _, symbol := range symbols {
			if kernel, ok := strings.CutPrefix(symbol, wrapperSymbol); ok && !slices.Contains(defined, kernel) {
				detail := "is a gufunc wrapper whose kernel symbol is missing: " + kernel
				s.add(Problem{Runtime: "numba", Kind: MissingSymbol, Path: path, Detail: detail}, dropEntry(wrappers.index, path))
				break
			}
		}
	}
}

// dataFileAt reports whether an instruction names one of the index's data files, and was not dropped.
func dataFileAt(ops []op, i int, index string) (string, bool) {
	name := string(ops[i].payload)
	stem := strings.TrimSuffix(filepath.Base(index), "nbi")
	ours := strings.HasPrefix(name, stem) && strings.HasSuffix(name, ".nbc") && !strings.ContainsAny(name, "/\x00")
	return name, ours && ops[afterValue(ops, i)].code != opPop
}

// afterValue steps over a value and its memo. A complete pickle always has an instruction there.
func afterValue(ops []op, i int) int {
	if ops[i+1].code == opMemoize {
		return i + 2
	}
	return i + 1
}

func definedSymbols(ops []op) []string {
	var names []string
	for _, op := range ops {
		if !bytes.HasPrefix(op.payload, []byte(elf.ELFMAG)) {
			continue
		}
		object, err := elf.NewFile(bytes.NewReader(op.payload))
		if err != nil {
			continue
		}
		symbols, _ := object.Symbols()
		for _, symbol := range symbols {
			if symbol.Section != elf.SHN_UNDEF {
				names = append(names, symbol.Name)
			}
		}
	}
	return names
}

func dropEntry(index, path string) func() error {
	return func() error {
		if err := dropFromIndex(index, filepath.Base(path)); err != nil {
			return err
		}
		return remove(path)
	}
}

// dropFromIndex removes one signature and keeps the others. Its instructions cannot just be cut out, since later keys
// refer to parts of earlier ones. So the pickle still builds the key and its file name, and then pops both.
func dropFromIndex(index, name string) error {
	data, err := readRegular(index)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	ops, err := splitPickles(data, indexPickles)
	if err != nil {
		return err
	}
	var edited []byte
	kept, discardAt := 0, -1
	for i, op := range ops {
		if i == discardAt {
			edited = append(edited, opPop, opPop)
		}
		if file, ok := dataFileAt(ops, i, index); ok && file == name {
			discardAt = afterValue(ops, i)
		} else if ok {
			kept++
		}
		// Frames are optional, and state lengths that no longer hold.
		if op.code != opFrame && (i != discardAt || op.code != opSetItem) {
			edited = append(edited, op.raw...)
		}
	}
	if kept == 0 {
		return remove(index)
	}
	return replace(index, edited)
}

// replace swaps a file's content in one step, since running jobs may be reading it.
func replace(path string, data []byte) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithExistingPermissions())
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	owner := info.Sys().(*syscall.Stat_t)
	_ = file.Chown(int(owner.Uid), int(owner.Gid)) // only root may, and only root needs to
	if _, err := file.Write(data); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}
