# Whether the GPU backend is built, and for which cards.

NVCC ?= $(firstword $(shell command -v nvcc) $(wildcard /usr/local/cuda/bin/nvcc))
NVCC_VERSION := $(if $(NVCC),$(shell $(NVCC) --version | sed -n 's/.*release \([0-9.]*\).*/\1/p'))
ifeq ($(NVCC_VERSION),)
NVCC_FAULT := nvcc was not found
else ifneq ($(basename $(NVCC_VERSION)),13)
NVCC_FAULT := $(NVCC) is of CUDA $(NVCC_VERSION), and the GPU backend needs CUDA 13. Name that toolkit's with NVCC=PATH
endif

CUDA ?= $(if $(NVCC_FAULT),0,1)
ifeq ($(CUDA),1)
$(if $(NVCC_FAULT),$(error CUDA=1 was given, but $(NVCC_FAULT)))
FOUND_ARCHS := $(sort $(filter $(shell $(NVCC) --list-gpu-code),$(addprefix sm_,$(subst .,,\
	$(shell nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null)))))
endif

# Any other card runs the PTX, which its driver first compiles for a minute or two.
CUDA_ARCHS ?= $(or $(FOUND_ARCHS),sm_90) compute_75
PORTABLE_ARCHS := sm_75 sm_80 sm_86 sm_89 sm_90 sm_100 sm_120 compute_75
gencode = $(foreach arch,$(1),-gencode arch=$(subst sm_,compute_,$(arch)),code=$(arch))
