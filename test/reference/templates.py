"""Short chat templates that render conversations without tools as each family's published one does."""

SMOLVLM = r"""{{- '<|im_start|>' }}
{%- for turn in messages %}
  {{- turn.role | capitalize }}
  {%- if turn.content is string %}
    {{- ': ' + turn.content }}
  {%- else %}
    {{- ':' if turn.content[0].type == 'image' else ': ' }}
    {%- for part in turn.content %}{{ '<image>' if part.type == 'image' else part.text }}{% endfor %}
  {%- endif %}
  {{- '<end_of_utterance>\n' }}
{%- endfor %}
{%- if add_generation_prompt %}Assistant:{% endif %}
"""

LLAMA = r"""{%- macro header(role) %}{{ '<|start_header_id|>' + role + '<|end_header_id|>\n\n' }}{% endmacro %}
{{- bos_token }}
{%- for turn in messages %}
  {{- header(turn.role) + turn.content | trim + '<|eot_id|>' }}
{%- endfor %}
{%- if add_generation_prompt %}{{ header('assistant') }}{% endif %}
"""

# Defines text(content), for a string or a list of parts.
TEXT_OF_PARTS = r"""{%- macro text(content) %}
  {%- if content is string %}
    {{- content }}
  {%- else %}
    {%- for part in content %}{{ 'IMAGE' if part.type == 'image' else part.text }}{% endfor %}
  {%- endif %}
{%- endmacro %}
"""

CHATML = r"""{%- for turn in messages %}
  {{- '<|im_start|>' + turn.role + '\n' + text(turn.content) + '<|im_end|>\n' }}
{%- endfor %}
{%- if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}
"""

# Only the assistant's turns after the last question keep a think block, and they always have one.
THINKING_CHATML = r"""{%- set last = namespace(question=-1) %}
{%- for turn in messages %}
  {%- if turn.role == 'user' %}{% set last.question = loop.index0 %}{% endif %}
{%- endfor %}
{%- if last.question < 0 %}{{ raise_exception('There is no user message.') }}{% endif %}
{%- for turn in messages %}
  {%- set content = text(turn.content) | trim %}
  {{- '<|im_start|>' + turn.role + '\n' }}
  {%- if turn.role == 'assistant' %}
    {%- set pieces = content.split('</think>') %}
    {%- if loop.index0 > last.question %}
      {%- set thought = pieces[0].split('<think>')[-1] if pieces | length > 1 else '' %}
      {{- '<think>\n' + thought | trim + '\n</think>\n\n' }}
    {%- endif %}
    {{- pieces[-1].lstrip('\n') }}
  {%- elif turn.role == 'system' and not loop.first %}
    {{- raise_exception('The system message is not first.') }}
  {%- else %}
    {{- content }}
  {%- endif %}
  {{- '<|im_end|>\n' }}
{%- endfor %}
{%- if add_generation_prompt %}
  {{- '<|im_start|>assistant\n' }}
  {{- '<think>\n\n</think>\n\n' if enable_thinking is defined and not enable_thinking else 'THINKING' }}
{%- endif %}
"""

QWEN_IMAGE = "<|vision_start|><|image_pad|><|vision_end|>"

# Both think unless told not to, as Qwen3.5-4B does. Qwen3 takes a list of parts for an empty message.
QWEN3_5 = TEXT_OF_PARTS.replace("IMAGE", QWEN_IMAGE) + THINKING_CHATML.replace("THINKING", r"<think>\n")
QWEN3 = THINKING_CHATML.replace("text(turn.content) | trim", "turn.content if turn.content is string else ''").replace(
    "THINKING", ""
)
QWEN3_VL = TEXT_OF_PARTS.replace("IMAGE", QWEN_IMAGE) + CHATML
INTERNVL = TEXT_OF_PARTS.replace("IMAGE", r"<IMG_CONTEXT>\n") + CHATML
INTERNVL_ORIGINAL = TEXT_OF_PARTS.replace("IMAGE", r"<image>\n") + CHATML
