compiler_libcompiler_a_SOURCES += \
	compiler/tensors/elements.h \
	compiler/tensors/npy.c \
	compiler/tensors/npz.c \
	compiler/tensors/recognise.c \
	compiler/tensors/requests.c \
	compiler/tensors/safetensors.c \
	compiler/tensors/scalar_text.c \
	compiler/tensors/scalar_text.h \
	compiler/tensors/shards.c \
	compiler/tensors/tensor_file.c \
	compiler/tensors/tensor_file.h \
	compiler/tensors/tensor_formats.h \
	compiler/tensors/tensor_values.c \
	compiler/tensors/tensor_values.h \
	compiler/tensors/tensor_writer.c \
	compiler/tensors/tensor_writer.h
