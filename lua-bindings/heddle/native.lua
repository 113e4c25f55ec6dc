---@meta heddle.native
-- Describes the C layer to the language server. It is private to the module.
-- A step that fails returns nil or false, and leaves the reason in the context's diagnostics.

---@alias heddle.Signed "int"|"int8"|"int16"|"int32"|"int64"
---@alias heddle.Unsigned "uint"|"uint8"|"uint16"|"uint32"|"uint64"
---@alias heddle.Scalar "bool"|heddle.Signed|heddle.Unsigned|"float16"|"float"|"double"|"pointer"
---@alias heddle.ElementType heddle.Scalar|heddle.Type

---@class heddle.Type
---@field kind heddle.Scalar|"void"|"reference"|"array"|"vector"|"struct"|"function"
---@field name string
---@field size integer
---@field alignment integer
---@field is_const boolean
---@field is_varying boolean
---@field element? heddle.Type
---@field count? integer
---@field members? { name: string, type: heddle.Type, offset: integer }[]

---@class heddle.Signature
---@field name string
---@field result heddle.Type
---@field parameters { name: string, type: heddle.Type }[]

---@class heddle.Reflection
---@field exports table<integer|string, heddle.Signature>
---@field structs table<string, heddle.Type>
---@field reflect_keys string[]
---@field files { path: string, is_missing: boolean }[]

---@class heddle.Buffer
---@operator len: integer
---@field [integer] any
---@field type string
---@field address lightuserdata
---@field totable fun(self, first: integer?, count: integer?): any[]
---@field tobytes fun(self, first: integer?, count: integer?): string
---@field slice fun(self, first: integer?, count: integer?): heddle.Buffer
---@field write fun(self, source: heddle.Buffer|string|table, first: integer?)

---@class heddle.Device
---@field name string
---@field sm integer 90 for sm_90
---@field cpu string the `cpu` option that suits it
---@field multiprocessors integer
---@field memory integer in bytes
---@field index? integer

---@alias heddle.Foreign lightuserdata|integer

---@class heddle.Gpu: heddle.Device
---@field buffer fun(self, type: heddle.ElementType|heddle.Buffer, values: any): heddle.DeviceBuffer
---@field view fun(self, type: string, at: heddle.Foreign, length: integer): heddle.DeviceBuffer
---@field stream fun(self, handle: heddle.Foreign?): heddle.Stream
---@field close fun(self)

---@class heddle.DeviceBuffer
---@operator len: integer
---@field type string
---@field address lightuserdata
---@field read fun(self, into: heddle.Buffer?): heddle.Buffer
---@field write fun(self, from: heddle.Buffer)
---@field close fun(self)

---@class heddle.Stream
---@field launch fun(self, export: function, ...): any
---@field wait fun(self)
---@field close fun(self)

---@class heddle.native.Live
---@field reload fun(self, options: string?, gpu: heddle.Gpu?)
---@field take_report fun(self, waits: boolean): boolean?
---@field diagnostics fun(self): heddle.Diagnostic[] of the report that was taken last
---@field is_newest fun(self, program: heddle.native.Program?): boolean
---@field follow fun(self, name: string, newest: fun(name: string): function?): function
---@field acquire fun(self): heddle.native.Program?, table<string, function>?
---@field close fun(self)

---@class heddle.native.Context
---@field diagnostics fun(self): heddle.Diagnostic[]
---@field clear_diagnostics fun(self)
---@field configure fun(self, options: heddle.Request)
---@field set_limits fun(self, options: heddle.Request) starts the clock
---@field should_stop fun(self): boolean
---@field find_file fun(self, path: string): text: string?, succeeded: boolean
---@field report fun(self, severity: string, message: string, file: string?, line: integer?)
---@field included_files fun(self): string[]
---@field read fun(self, name: string, bytes: string?): heddle.native.Module?
---@field close fun(self)
---@field load_image fun(self, image: string, gpu: heddle.Gpu?): heddle.native.Program?, table
---@field write_files fun(self, paths_and_bytes: string[]): boolean
---@field target fun(self, policy: heddle.Policy): heddle.native.Target?

---@class heddle.native.Source
---@field name string
---@field text string? nil reads the file `name`
---@field build? fun(builder: userdata) adds to the text
---@field is_built boolean? the builder of a C host adds to the text
---@field defines string[]
---@field include_paths string[]
---@field is_whole_program boolean
---@field is_preprocessed? boolean
---@field allows_intrinsics? boolean
---@field wraps_signed_integers? boolean
---@field disables_assertions? boolean
---@field is_instrumented? boolean
---@field has_remarks? boolean
---@field instruments_statements? boolean
---@field has_line_tables? boolean
---@field dwarf_version integer
---@field specializations table[]
---@field math_library? string
---@field fast_math? string
---@field disables_fma? boolean
---@field is_deterministic? boolean

---@class heddle.native.Target
---@field has fun(self, feature: string): boolean
---@field cpu fun(self): string
---@field dispatcher fun(self, parts: table[]): heddle.native.Module?
---@field runs_here fun(self): boolean
---@field preprocess fun(self, source: heddle.native.Source): string?
---@field module fun(self, source: heddle.native.Source): heddle.native.Module?

--- What run_pass takes, for all functions and in each override.
---@class heddle.native.PassChoices
---@field name? string the function that an override is for
---@field settings heddle.Integers
---@field reflect heddle.Integers
---@field is_skipped boolean

--- An HdFamily.
---@class heddle.native.Family
---@field name string
---@field keys string[]
---@field values integer[]
---@field choices integer[] from 0
---@field suffix? string
---@field variants heddle.native.Module[]

---@class heddle.native.Module
---@field target fun(self): heddle.native.Target
---@field set_target fun(self, target: heddle.native.Target): boolean
---@field set_codegen_level fun(self, level: integer): boolean
---@field link fun(self, other: heddle.native.Module, only_needed: boolean?): boolean
---@field link_ir fun(self, name: string, bytes: string?, only_needed: boolean?): boolean
---@field clone fun(self): heddle.native.Module?
---@field close fun(self)
---@field run_pass fun(self, name: string, all: table, overrides: table[], ask?): boolean, boolean
---@field run_custom_pass fun(self, pass: table, fields: table): boolean, boolean
---@field run_llvm fun(self, pipeline: string, wants_change: boolean?): boolean, boolean
---@field verify fun(self, maker: string): boolean
---@field warn fun(self, message: string): boolean false if the warning is an error
---@field remarks fun(self): heddle.Remark[]?
---@field function_names fun(self): string[]?
---@field undefined_functions fun(self): string[]?
---@field has_gang_code fun(self): boolean
---@field most_blocks fun(self): integer
---@field instruction_count fun(self): integer
---@field reflect_keys fun(self): string[]?
---@field open_keys fun(self, answers: heddle.Integers): string[]?
---@field set_deciding_keys fun(self, list: { keys: string[] })
---@field keep_only_exports fun(self): boolean
---@field family fun(self, family: heddle.native.Family): heddle.native.Module?
---@field emit fun(self, kind: heddle.Output): string?
---@field emit_image fun(self): string?
---@field simulate fun(self, options: heddle.Simulation): heddle.native.Program?, table

---@class heddle.native.Program
---@field reflection fun(self): heddle.Reflection
---@field close fun(self)

--- The functions of heddle/internal/cache.h.
---@class heddle.native.Cache
---@field read fun(context: heddle.native.Context, folder: string, key: string): string?
---@field write fun(context, folder: string, limit: integer, key: string, value: string): string?
---@field has_read_clock fun(context: heddle.native.Context): boolean
---@field save_files fun(context: heddle.native.Context): string
---@field files_match fun(context: heddle.native.Context, saved: string): boolean
---@field restore_files fun(context: heddle.native.Context, saved: string)
---@field replay fun(context: heddle.native.Context, severity: string, ...)
---@field mark_from_cache fun(context: heddle.native.Context)

---@class heddle.native
---@field cache heddle.native.Cache
---@field lane_counts { size: integer, count: lightuserdata, read: fun(at): table[], boolean }
---@field version string
---@field keep_caller fun(f: function): function calls it from C, so no tail call hides a line
---@field build_identity string
---@field find_text fun(bytes: string): text: string, wide_encoding: string?
---@field call_bounded fun(context, seconds: number, bytes: integer, f: function, ...): ...
---@field without_finalizers fun(setmetatable: function): function
---@field is_embedded fun(module: string): boolean
---@field language_version string
---@field null lightuserdata
---@field buffer fun(type: heddle.ElementType, values_or_length: table|integer): heddle.Buffer
---@field frombytes fun(type: heddle.ElementType, bytes: string): heddle.Buffer
---@field view fun(type: heddle.ElementType, at: any, length: integer, owner: any): heddle.Buffer
---@field totable fun(data: heddle.Buffer|userdata): table
---@field gpus fun(): heddle.Device[], reason: string?
---@field gpu fun(index: integer?): heddle.Gpu?, reason: string?
---@field adopt_gpu fun(context: heddle.Foreign?): heddle.Gpu?, reason: string?
---@field extent fun(data: any): address: integer?, size: integer
---@field first_difference fun(data: any, bytes: string, tolerance: number): integer?, any, any
---@field is_gpu fun(value: any): boolean
---@field context fun(options: heddle.Request): heddle.native.Context
---@field live fun(watch: integer, allows: boolean?, options: string, gpu: any): heddle.native.Live
---@field open_ir fun(): opcodes: table<string, true>, run_methods: table, handle_methods: table
---@field passes fun(): table<string, table<string, { least: integer, most: integer }>>
---@field llvm_passes string with spaces between them
---@field features fun(): table<string, true>
local native = {}

return native
