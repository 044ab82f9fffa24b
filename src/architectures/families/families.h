/// The functions that the table's rows name.
#pragma once

#include "architectures/family.h"

namespace tenfold::architectures {

void describe_llama(Description& model);
void describe_mixtral(Description& model);
void describe_qwen2(Description& model);
void describe_qwen3(Description& model);
void describe_qwen2_moe(Description& model);
void describe_qwen3_moe(Description& model);
void describe_gemma(Description& model);
void describe_gemma2(Description& model);
void describe_gemma3(Description& model);
void describe_phi3(Description& model);
void describe_gpt2(Description& model);

}  // namespace tenfold::architectures
