package hint

import (
	"regexp"
	"testing"
)

func TestComplaintsOfAMissingGPU(t *testing.T) {
	for text, want := range map[string]bool{
		"RuntimeError: No CUDA GPUs are available":                                      true,
		"RuntimeError: No HIP GPUs are available":                                       true,
		"RuntimeError: Found no NVIDIA driver on your system.":                          true,
		"ggml_cuda_init: failed to initialize CUDA: no CUDA-capable device is detected": true,
		"failed call to cuInit: CUDA_ERROR_NO_DEVICE":                                   true,
		"NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver":  true,
		"    assert torch.cuda.is_available()":                                          true,
		"setup_loader_term_phys_devs: Failed to detect any valid GPUs":                  true,
		"torch.OutOfMemoryError: CUDA out of memory":                                    false,
		"nvcc: command not found":                                                       false,
		"FAIL tests/test_gpu.py::test_cuda":                                             false,
	} {
		if got := regexp.MustCompile(noGPU).MatchString(text); got != want {
			t.Errorf("%q: got %v", text, got)
		}
	}
}

func TestNoHintForWhatIsNoGrantableDevice(t *testing.T) {
	for _, name := range []string{"/dev/null", "/dev/tty", "/dev/stdout", "/dev/pts/0", "/dev/shm", "/dev/", "/dev/no-such-device"} {
		if line := (Failure{Argv: []string{"cat", name}, Errors: "cat: " + name + ": No such file or directory\n", Dir: "/"}).device(); line != "" {
			t.Errorf("%s: got %q", name, line)
		}
	}
}
